export { ask, type GatewayStatus, listenForRequests, type OnRequest } from './control';
export { StandaloneFolder, type VirtualBmc } from './folder';
