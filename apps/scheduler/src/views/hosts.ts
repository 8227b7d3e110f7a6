import type { ApiReply, HostView, PageRequest } from '@softmetal/contracts';
import type { Snapshot } from '../schedule/scheduler';
import { page } from './page';

export function listHosts(snapshot: Snapshot, request: PageRequest): ApiReply<'hosts.list'> {
  const views = [...snapshot.hosts.values()].map(({ host, report, silent }): HostView => {
    const fleets = snapshot.placements.get(host.name)?.fleets ?? [];
    return {
      ...host,
      phase: silent ? 'Silent' : host.unavailable === undefined ? 'Ready' : 'NotReady',
      machines: fleets.reduce((count, { machines }) => count + machines.length, 0),
      address: report.bmc.address,
      bridgeIp: report.bridgeIp,
      checks: report.checks,
    };
  });
  return page(views, ({ name }) => name, request);
}
