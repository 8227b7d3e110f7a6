import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '@softmetal/rig';
import type { Installation } from '../installation';
import { insist } from '../measure';
import { applyFleet, type Machines, machineSet } from './fleet';
import { ipmiPower } from './ipmitool';
import { gatewayClient, machineClient } from './redfish-client';

const ADDED_MACHINES = 5;

/** Each kind of work that a host sees. One call does one of it, and leaves all as it was. */
export function mixedLoad(
  installation: Installation,
  machines: Machines,
  images: string,
): Record<string, () => Promise<unknown>> {
  const { host } = installation;
  const [first] = machines;
  let turn = 0;
  const next = () => machines[turn++ % machines.length] ?? first;
  const gateway = gatewayClient(host);

  async function scaleTo(added: number): Promise<void> {
    await applyFleet(installation, [machineSet('worker', machines.length + added)]);
    await eventually(async () => {
      const { length } = await installation.machines();
      insist(length === machines.length + added, 'the fleet has its new size');
    });
  }

  return {
    polls: () => gateway.system(next()).then(() => sleep(2)),
    async sessions() {
      const machine = next();
      const client = machineClient(host, machine);
      const logOut = await client.logIn();
      await client.system(machine);
      await logOut();
      await client.close();
      await sleep(50);
    },
    'IPMI sessions': () =>
      ipmiPower({ host: host.address, port: next().port }).then(() => sleep(100)),
    async 'power cycles'() {
      await gateway.reset(first, 'On');
      insist((await gateway.power(first)) === 'On', 'the machine is on');
      await gateway.reset(first, 'ForceOff');
      await sleep(500);
    },
    async inserts() {
      const machine = next();
      await gateway.insert(machine, `${images}/16`);
      await gateway.eject(machine);
      await sleep(250);
    },
    scalings: () => scaleTo(ADDED_MACHINES).then(() => scaleTo(0)),
  };
}
