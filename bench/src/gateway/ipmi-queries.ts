import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Benchmark } from '../figure';
import { insist, inTurns, timeMs } from '../measure';
import { withMachines } from './fleet';
import { type IpmiAddress, ipmiPower, ipmitool } from './ipmitool';
import { startVirtualBmc } from './peers';

const QUERIES = 200;

export const ipmiQueries: Benchmark = ({ runs }) =>
  withMachines(1, async ({ host }, machines) => {
    const [machine] = machines;
    const gateway = { host: host.address, port: machine.port };
    const vbmc = await startVirtualBmc(host, machines);
    const script = join(host.dir, 'queries');
    await writeFile(script, 'power status\n'.repeat(QUERIES));

    const ask = (address: IpmiAddress) => () =>
      timeMs(async () => {
        const answers = await ipmitool(address, 'exec', script);
        const right = answers.filter((power) => power === 'off');
        insist(right.length === QUERIES, `all ${QUERIES} answers are "off"`);
      });
    const contenders = { ours: ask(gateway), theirs: vbmc && ask(vbmc.addressOf(machine)) };
    await inTurns(1, contenders);
    const { ours, theirs } = await inTurns(runs, contenders);
    await host.virsh('start', machine.name);
    insist((await ipmiPower(gateway)) === 'on', 'the query after virsh start reads "on"');

    return [
      {
        work: `${QUERIES} IPMI power queries after one log-in`,
        unit: 'ms',
        samples: ours,
        baseline: { name: 'virtualbmc', samples: theirs },
        target: { of: 'ratio', atMost: 1 / 3 },
      },
    ];
  });
