import { stringify } from 'yaml';
import { formatProblem, readManifests } from '../index';
import { refusalOf } from '../manifests.fixture';

export const IGNITION = '{"ignition":{"version":"3.2.0"}}';
export const CLUSTER = 'machine.openshift.io/cluster-api-cluster';

export const installConfig = (fields = {}) => ({
  apiVersion: 'v1',
  baseDomain: 'example.test',
  metadata: { name: 'lab' },
  platform: { libvirt: {} },
  pullSecret: '{"auths":{"registry.test":{"auth":"hunter2"}}}',
  sshKey: 'ssh-ed25519 hunter2',
  ...fields,
});

const template = (config) => ({
  metadata: { labels: { [CLUSTER]: 'c1' } },
  spec: { providerSpec: { value: { kind: 'LibvirtMachineProviderConfig', ...config } } },
});

export const machine = (name, config = {}) => {
  const { metadata, spec } = template(config);
  const head = { apiVersion: 'machine.openshift.io/v1beta1', kind: 'Machine' };
  return { ...head, metadata: { name, ...metadata }, spec };
};

export const machineSet = (name, replicas, config = {}) => ({
  apiVersion: 'machine.openshift.io/v1beta1',
  kind: 'MachineSet',
  metadata: { name },
  spec: { replicas, template: template(config) },
});

export const secret = (name, userData = IGNITION) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  data: { userData: Buffer.from(userData).toString('base64') },
});

export const read = (documents, options: object = { clusterId: 'c1' }) =>
  readManifests(
    [{ name: 'f.yaml', content: documents.map((each) => stringify(each)).join('---\n') }],
    options,
  );

export const fleetOf = (...documents) => read(documents).fleets[0].fleet;
export const namesIn = ({ spec }) => spec.machineSets.map(({ machineName }) => machineName);
export const warningsOf = (...documents) => read(documents).warnings.map(formatProblem);
export const errorOf = (documents, options = undefined) =>
  refusalOf(() => read(documents, options)).message;
