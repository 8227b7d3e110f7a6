export { eventually } from './eventually';
export { startHost, type HostOptions, type RunOptions, type TestHost } from './host';
export { startKubernetes, type KubernetesResponse, type TestKubernetes } from './kubernetes';
export { startNats, type TestNats } from './nats';
export { referenceData, repositoryRoot, scratchDir, softmetal } from './paths';
export { freePort } from './ports';
export { requireProgram } from './prerequisites';
export { spawn, type Exit, type SpawnOptions, type TestProcess } from './process';
export { type Topology, writeSysfs } from './sysfs';
