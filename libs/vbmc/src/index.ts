export { ask, type GatewayStatus, listenForRequests, type OnRequest } from './control';
export { LOGIN_BYTES, StandaloneFolder, type VirtualBmc } from './folder';
export { importSavedBmcs, LibvirtUri, ListenAddress } from './saved-bmcs';
