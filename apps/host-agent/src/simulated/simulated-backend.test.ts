import { rm } from 'node:fs/promises';
import { Keyring, readOrCreateClusterKey } from '@softmetal/credentials';
import { eventually, scratchDir } from '@softmetal/rig';
import { asSimulated, defaultHosts, Hypervisor } from '@softmetal/simulator';
import { testHostBackend } from '../backend.fixture';
import { SimulatedBackend } from './simulated-backend';
import { follow } from './simulation';

const folder = scratchDir();
const backends = new Map([['hv1', undefined]]);
const stopped = new AbortController();
let hypervisor;

beforeAll(async () => {
  await readOrCreateClusterKey(`${folder}/cluster.key`);
  const ipmiPorts = { first: 21_000, last: 21_099 };
  hypervisor = await Hypervisor.open({ folder, bind: '127.0.0.1', redfishPort: 8443, ipmiPorts });
  await hypervisor.serve();
  void follow(folder, backends, stopped.signal);
});

afterAll(async () => {
  stopped.abort();
  hypervisor.stopServing();
  await rm(folder, { recursive: true });
});

testHostBackend({
  async restart() {
    const host = asSimulated({ ...defaultHosts(1, 'sim')[0], name: 'hv1' }, {});
    const keyring = await Keyring.open({ stateDir: folder });
    const backend = new SimulatedBackend(host, keyring, { folder, hostCount: 1 });
    backends.set('hv1', backend);
    await eventually(() => backend.findInstallation());
    return backend;
  },
  powerOn({ machine: { uuid } }) {
    const { hardware } = hypervisor.machines.get(uuid).definition;
    hypervisor.change(uuid, { guest: { id: 'first', hardware, settings: {} } });
  },
  cutOff() {
    hypervisor.stopServing();
    return () => hypervisor.serve();
  },
});
