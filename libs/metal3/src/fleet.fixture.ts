import { bmcEndpoints, Fleet } from '@softmetal/contracts';
import { renderBareMetalHosts } from './index';

export const UUID = '0a1b2c3d-0000-4000-8000-000000000000';

/** Renders one machine, which has an interface on each network, at that network's `ip`. */
export function render({
  metadata = {},
  spec = {},
  networks = [{ subnet: '10.0.0.0/24', ip: '10.0.0.5' }],
  set = {},
  machine = {},
  host = {},
  template = undefined,
  scheme = 'redfish',
} = {}) {
  const interfaces = networks.map((_, n) => ({ name: `eth${n}`, network: `net${n}` }));
  const worker = { name: 'worker', vcpus: 1, memory: '1Gi', disks: [{ size: '1Gi' }], interfaces };
  const fleet = Fleet.parse({
    apiVersion: 'softmetal.dev/v1',
    kind: 'Fleet',
    metadata: { name: 'lab', namespace: 'site', ...metadata },
    spec: {
      networks: networks.map(({ ip, address, ...network }, n) => ({ name: `net${n}`, ...network })),
      machineSets: [{ ...worker, networkDataTemplate: template && { name: 'net' }, ...set }],
      ...spec,
    },
  });
  const { namespace, name } = fleet.metadata;
  const onHost = networks.map(({ address }, n) => ({
    namespace,
    fleet: name,
    name: `net${n}`,
    address,
  }));
  const view = {
    name: 'lab-worker-0',
    uuid: UUID,
    set: 'worker',
    host: 'hv1',
    interfaces: interfaces.map((nic, n) => ({
      ...nic,
      mac: `02:00:00:00:00:0${n}`,
      ip: networks[n].ip,
    })),
    bmc: bmcEndpoints('192.0.2.1', { uuid: UUID, bmcPort: 6231 }),
    ...machine,
  };
  return renderBareMetalHosts({
    loaded: { fleet, templates: new Map(template ? [['worker', template]] : []) },
    machines: [view],
    hosts: [{ name: 'hv1', labels: {}, networks: onHost, ...host }],
    logins: new Map([[UUID, { username: 'admin', password: 'pässword' }]]),
    scheme,
  })[0];
}

export const textIn = (secret, key) => Buffer.from(secret.data[key], 'base64').toString();
