import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { eventually, scratchDir } from '@softmetal/rig';
import { Hypervisor, hypervisorSocket } from '@softmetal/simulator';
import { DEFAULT_MEDIA } from '../src/media/settings';
import { SimulatedSource } from '../src/simulated/simulated-source';
import { testMachineSource } from './source.fixture';

const folder = scratchDir();
let hypervisor;

const sync = (changes) =>
  eventually(() =>
    hypervisorSocket.ask(folder, 'sync', { host: 'hv1', define: [], remove: [], ...changes }),
  );

afterAll(async () => {
  hypervisor.stopServing();
  await rm(folder, { recursive: true });
});

testMachineSource({
  async open() {
    const ipmiPorts = { first: 21_100, last: 21_199 };
    hypervisor = await Hypervisor.open({ folder, bind: '127.0.0.1', redfishPort: 8443, ipmiPorts });
    await hypervisor.serve();
    return new SimulatedSource(hypervisor, { media: DEFAULT_MEDIA });
  },
  async define(name) {
    const uuid = randomUUID();
    const disks = [{ id: 'vda', bus: 'virtio', serial: 's', isRotational: true, bytes: 2 ** 20 }];
    const cpu = { vcpus: 1, threadsPerCore: 1, memoryMiB: 128 };
    const hardware = {
      ...cpu,
      firmware: 'bios',
      secureBoot: false,
      boot: ['disk'],
      disks,
      nics: [],
    };
    const owner = { host: 'hv1', cluster: 'c', installation: 'i', username: 'admin' };
    const rest = { commissioned: true, sealedSecrets: '', revision: '1' };
    await sync({ define: [{ uuid, name, plainName: name, hardware, ...owner, ...rest }] });
    return uuid;
  },
  undefine: (uuid) => sync({ remove: [uuid] }),
  async cutOff() {
    // The test starts to listen for the outage only after this call.
    await Promise.resolve();
    hypervisor.stopServing();
    return () => hypervisor.serve();
  },
});
