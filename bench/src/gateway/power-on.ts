import { setTimeout as sleep } from 'node:timers/promises';
import { Libvirt } from '@softmetal/libvirt';
import type { Benchmark } from '../figure';
import { insist, inTurns, timeMs } from '../measure';
import { withMachines } from './fleet';
import { gatewayClient } from './redfish-client';

/** QEMU's start varies by more than the gateway adds to it, so a run is the mean of several. */
const STARTS_IN_A_RUN = 5;
/** For the services to take note of the last stop. */
const SETTLE_MS = 300;

const mean = (values: number[]): number => values.reduce((a, b) => a + b) / values.length;

export const powerOn: Benchmark = ({ runs }) =>
  withMachines(1, async ({ host }, [machine]) => {
    const gateway = gatewayClient(host);
    const libvirt = new Libvirt(host.libvirtUri);
    const { domains } = libvirt;
    try {
      const definition = await domains.getXml(machine, { inactive: true });
      const timed = (start: () => Promise<unknown>) => async () => {
        const elapsedMs = await timeMs(start);
        insist((await domains.getState(machine)) === 'running', 'the domain runs');
        await gateway.reset(machine, 'ForceOff');
        await sleep(SETTLE_MS);
        return elapsedMs;
      };
      const contenders = {
        ours: timed(() => gateway.reset(machine, 'On')),
        alone: timed(() => domains.createXml(definition)),
      };
      await inTurns(1, contenders);
      const { means } = await inTurns(runs, {
        async means() {
          const { ours, alone } = await inTurns(STARTS_IN_A_RUN, contenders);
          return { ours: mean(ours), alone: mean(alone) };
        },
      });
      return [
        {
          work: 'Power-on request until the domain runs',
          unit: 'ms',
          samples: means.map(({ ours }) => ours),
          baseline: { name: 'the libvirt call alone', samples: means.map(({ alone }) => alone) },
          target: { of: 'ratio', atMost: 1.1 },
        },
      ];
    } finally {
      libvirt.close();
    }
  });
