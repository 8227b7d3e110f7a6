export { eventually } from './eventually';
export { blockOf } from './guide';
export { startHost, type HostOptions, type RunOptions, type TestHost } from './host';
export {
  canRunKubernetes,
  startKubernetes,
  type KubernetesResponse,
  type TestKubernetes,
} from './kubernetes';
export { startNats, type TestNats } from './nats';
export { startNatsCluster, type TestNatsCluster, type TestNatsNode } from './nats-cluster';
export { cutOff } from './partition';
export { startNode, type TestNode } from './node/node';
export {
  cacheDir,
  modularDaemons,
  realModularDaemons,
  referenceData,
  repositoryRoot,
  scratchDir,
  softmetal,
} from './paths';
export { freePort } from './ports';
export { startHttpProxy, type TestProxy } from './proxy';
export { canRunSshd, requireProgram } from './prerequisites';
export { spawn, type Exit, type SpawnOptions, type TestProcess } from './process';
export { childrenOf } from './process-table';
export { startRegistry, type TestRegistry } from './registry';
export { releaseCommand, releases } from './releases';
export { type Topology, writeSysfs } from './sysfs';
