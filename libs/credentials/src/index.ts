export { authorityCertificate, CLUSTER_SERVER_NAME, issueServerCertificate } from './certificates';
export { ClusterKey, credentialsDigest, type Login } from './cluster-key';
export { type HostKey, sealToHost } from './host-key';
export { parseClusterKey, readClusterKey, readOrCreateClusterKey, rotateKeyFile } from './key-file';
export { HOST_KEY_FILE, Keyring, SECRETS_FILE } from './keyring';
export { type OwnCertificateFlags, readOwnCertificate } from './own-certificate';
export { VersionedKey } from './secret-key';
