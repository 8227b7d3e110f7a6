export { CLUSTER_SERVER_NAME } from '@softmetal/contracts';
export { authorityCertificate, issueServerCertificate } from './certificates';
export { ClusterKey, credentialsDigest, type Login } from './cluster-key';
export { type HostKey, sealToHost } from './host-key';
export {
  parseClusterKey,
  readClusterKey,
  readOrCreateClusterKey,
  readOrCreateSecret,
  rotateKeyFile,
} from './key-file';
export { HOST_KEY_FILE, Keyring, SECRETS_FILE } from './keyring';
export { type OwnCertificateFlags, readOwnCertificate } from './own-certificate';
export { generateSecret, VersionedKey } from './secret-key';
