/** The machines that the gateway's benchmarks, and the peers, are pointed at. */
import { type Installation, withInstallation } from '../installation';
import { insist } from '../measure';

export const LOGIN = { username: 'admin', password: 'bench-password' };

export interface BenchMachine {
  name: string;
  uuid: string;
  /** Of its own BMC: IPMI on UDP, and Redfish over HTTPS on TCP. */
  port: number;
}

export const machineSet = (name: string, replicas: number) => ({
  name,
  replicas,
  vcpus: 1,
  memory: '64Mi',
  firmware: 'bios',
  selfTest: 'none',
  disks: [{ size: '16Mi' }],
  interfaces: [{ name: 'eth0', network: 'pxe' }],
});

/** Returns once every machine is Ready, and those that are no longer wanted have gone. */
export async function applyFleet(
  { run, fleetFile, machines }: Installation,
  machineSets: ReturnType<typeof machineSet>[],
): Promise<BenchMachine[]> {
  const file = await fleetFile({
    cpuOvercommit: 256,
    bmc: { credentials: LOGIN },
    networks: [{ name: 'pxe', mode: 'isolated', subnet: '192.168.111.0/24' }],
    machineSets,
  });
  await run('apply', '-f', file, '--wait');
  return (await machines()).flatMap(({ name, uuid, bmc }) =>
    bmc?.ipmi ? [{ name, uuid, port: bmc.ipmi.port }] : [],
  );
}

export type Machines = [BenchMachine, ...BenchMachine[]];

/** They are all off. */
export function withMachines<T>(
  count: number,
  work: (installation: Installation, machines: Machines) => Promise<T>,
  options?: Parameters<typeof withInstallation>[1],
): Promise<T> {
  return withInstallation(async (installation) => {
    const [first, ...rest] = await applyFleet(installation, [machineSet('worker', count)]);
    insist(first !== undefined && rest.length === count - 1, `${count} machines have a BMC`);
    return work(installation, [first, ...rest]);
  }, options);
}
