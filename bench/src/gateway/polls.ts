import type { TestHost } from '@softmetal/rig';
import type { Benchmark } from '../figure';
import { insist, inTurns } from '../measure';
import { type BenchMachine, withMachines } from './fleet';
import { startSushyTools } from './peers';
import { gatewayClient, type RedfishClient, systemPath } from './redfish-client';
import { startBareServer } from './servers';
import { requestsPerSecond } from './wrk';

const MACHINES = 50;
const SECONDS = 2;
/** Longer, so that the 16 requests that are unanswered at the end count for little. */
const PEER_SECONDS = 5;
const HTTPS_PORT = 8443;

async function insistOnFreshAnswers(host: TestHost, client: RedfishClient, machine: BenchMachine) {
  await host.virsh('start', machine.name);
  insist((await client.power(machine)) === 'On', 'the poll after virsh start reads On');
  await host.virsh('destroy', machine.name);
  insist((await client.power(machine)) === 'Off', 'the poll after virsh destroy reads Off');
}

export const polls: Benchmark = ({ runs }) =>
  withMachines(MACHINES, async ({ host, services }, machines) => {
    // sushy-tools writes to a domain's definition when it first reads it, which the agent would undo.
    await services.agent.stop();
    const gateway = gatewayClient(host);
    const bodies: Record<string, string> = {};
    for (const machine of machines) bodies[systemPath(machine)] = await gateway.system(machine);
    const bare = await startBareServer(host, bodies);
    const sushy = await startSushyTools(host, machines);
    for (const machine of machines) await sushy?.client.system(machine);

    const paths = Object.keys(bodies);
    const load =
      (origin: string, seconds = SECONDS) =>
      () =>
        requestsPerSecond({ dir: host.dir, origin, paths, seconds });
    const contenders = {
      // It goes on with the requests that wrk leaves behind. One more waits for those.
      sushy:
        sushy &&
        (() =>
          load(sushy.client.origin, PEER_SECONDS)().finally(() =>
            sushy.client.system(machines[0]),
          )),
      http: load(gateway.origin),
      bare: load(bare),
      https: load(`https://${host.address}:${HTTPS_PORT}`),
    };
    // A round to warm up, under which the answers must follow what others do to a domain.
    await Promise.all([contenders.http(), insistOnFreshAnswers(host, gateway, machines[0])]);
    await inTurns(1, contenders);
    const found = await inTurns(runs, contenders);
    await insistOnFreshAnswers(host, gateway, machines[0]);

    const work = `Redfish GET System, 16 connections, authenticated, ${MACHINES} machines`;
    const ours = { work, unit: 'requests/s', samples: found.http };
    return [
      {
        ...ours,
        baseline: { name: 'sushy-tools', samples: found.sushy },
        target: { of: 'ratio', atLeast: 80 },
      },
      {
        ...ours,
        work: 'The same',
        baseline: { name: 'bare `node:http`', samples: found.bare },
        target: { of: 'ratio', atLeast: 0.6 },
      },
      { ...ours, work: 'The same over HTTPS', samples: found.https },
    ];
  });
