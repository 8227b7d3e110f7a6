export { authorityCertificate, CLUSTER_SERVER_NAME, issueServerCertificate } from './certificates';
export { ClusterKey, type Login } from './cluster-key';
export { readClusterKey, readOrCreateClusterKey } from './key-file';
export { type OwnCertificateFlags, readOwnCertificate } from './own-certificate';
