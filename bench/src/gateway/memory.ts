import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { eventually, softmetal } from '@softmetal/rig';
import type { Benchmark } from '../figure';
import type { Installation } from '../installation';
import { insist, inTurns } from '../measure';
import { type BenchMachine, type Machines, withMachines } from './fleet';
import { ipmiPower } from './ipmitool';
import { PEERS, startSushyTools, startVirtualBmc } from './peers';
import { pssMiB } from './processes';
import { machineClient } from './redfish-client';

const MACHINES = 200;
const CLIENTS = 4;

const useEach = (machines: Machines, use: (machine: BenchMachine) => Promise<unknown>) =>
  pLimit(CLIENTS).map(machines, use);

async function ofGateway({ host, env }: Installation, machines: Machines): Promise<number> {
  // PSS would split the executable's pages with every other Node.js process, this one included.
  const node = join(host.dir, 'node');
  await copyFile(process.execPath, node);
  const gateway = host.spawn(node, [softmetal, 'bmc-gateway', '--bind', host.address], { env });
  await gateway.waitForOutput(/"msg":"ready"/);
  await useEach(machines, async (machine) => {
    const client = machineClient(host, machine);
    await eventually(() => client.system(machine));
    await client.close();
    await ipmiPower({ host: host.address, port: machine.port });
  });
  return pssMiB(gateway).finally(() => gateway.stop());
}

async function ofPeers({ host }: Installation, machines: Machines): Promise<number> {
  const sushy = await startSushyTools(host, machines);
  const vbmc = await startVirtualBmc(host, machines);
  insist(sushy !== undefined && vbmc !== undefined, 'both peers are given');
  await useEach(machines, async (machine) => {
    await sushy.client.system(machine);
    // Now and then virtualbmc answers a step of the log-in only once it is resent, and ipmitool gives up.
    await eventually(() => ipmiPower(vbmc.addressOf(machine)));
  });
  const totalMiB = (await pssMiB(sushy.process)) + (await pssMiB(vbmc.process));
  await Promise.all([sushy.process.stop(), vbmc.process.stop()]);
  return totalMiB;
}

export const memory: Benchmark = ({ runs }) =>
  withMachines(MACHINES, async (installation, machines) => {
    await Promise.all(Object.values(installation.services).map((service) => service.stop()));
    const { ours, theirs } = await inTurns(runs, {
      ours: () => ofGateway(installation, machines),
      theirs:
        PEERS.sushyTools && PEERS.virtualBmc ? () => ofPeers(installation, machines) : undefined,
    });
    const work = `Gateway memory (PSS), ${MACHINES} machines, both protocols`;
    return [
      { work, unit: 'MiB', samples: ours, target: { of: 'value', atMost: 150 } },
      {
        work: 'The same',
        unit: 'MiB',
        samples: ours,
        baseline: { name: 'sushy-tools plus virtualbmc', samples: theirs },
        target: { of: 'ratio', atMost: 0.2 },
      },
    ];
  });
