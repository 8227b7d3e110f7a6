import { Bmc, NO_OVERRIDE } from '../src/bmc';

export const LOGIN = { username: 'admin', password: 'secret' };

export const MACHINE = {
  uuid: '0b0c6a0e-5d0c-4b7e-9d55-0f3f7c1d2a10',
  name: 'lab-worker-0',
  firmware: 'bios',
  vcpus: 1,
  memoryMiB: 256,
  bootDevices: ['network', 'disk'],
};

/** A BMC over a domain in memory, for orders of events that a real guest cannot be made to give. */
export function bmcInMemory() {
  const domain = {
    state: 'Off',
    /** The first boot device of each start. */
    starts: [],
    power: async () => domain.state,
    async startPaused(first) {
      domain.starts.push(first);
      domain.state = 'On';
    },
    async destroy() {
      domain.state = 'Off';
    },
    async resume() {},
    async askShutdown() {},
    async askReboot() {},
    runsWith: async (first) => domain.starts.at(-1) === first,
  };
  const store = { async write() {} };
  return { domain, bmc: new Bmc(MACHINE, LOGIN, { format: 1, boot: NO_OVERRIDE }, domain, store) };
}
