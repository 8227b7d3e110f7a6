import { type ApiReply, type ApiRequest, type HostView, RequestError } from '@softmetal/contracts';
import { describeCells } from '@softmetal/planner';
import type { AssessedHost } from '../state/hosts';
import type { Snapshot } from '../state/snapshot';
import { hostNetworkOf } from './networks';
import { inKeyOrder, pageOfSorted } from './page';

function hostView(
  { host, report, silent, retired }: AssessedHost,
  { placements }: Snapshot,
): HostView {
  const fleets = placements.get(host.name)?.fleets ?? [];
  return {
    ...host,
    phase: retired
      ? 'Retired'
      : silent
        ? 'Silent'
        : host.unavailable === undefined
          ? 'Ready'
          : 'NotReady',
    machines: fleets.reduce((count, { machines }) => count + machines.length, 0),
    address: report.bmc.address,
    bridgeIp: report.bridgeIp,
    networks: fleets.flatMap((fleet) =>
      fleet.networks.map((network) => hostNetworkOf(fleet, network, report)),
    ),
    checks: report.checks,
    keyVersion: report.keys?.receipt?.keyVersion,
    holdsClusterKey: report.keys?.holdsClusterKey ?? true,
  };
}

export function listHosts(
  snapshot: Snapshot,
  request: ApiRequest<'hosts.list'>,
): ApiReply<'hosts.list'> {
  const wanted = [...new Set(request.hosts ?? snapshot.hosts.keys())];
  const sorted = inKeyOrder(
    wanted.flatMap((name) => snapshot.hosts.get(name) ?? []),
    ({ host }) => host.name,
  );
  return pageOfSorted(sorted, request, (known) => hostView(known, snapshot));
}

export const hostPhases = (snapshot: Snapshot): string[] =>
  [...snapshot.hosts.values()].map((host) => hostView(host, snapshot).phase);

export function describeHost(snapshot: Snapshot, name: string): ApiReply<'host.describe'> {
  const known = snapshot.hosts.get(name);
  if (!known) throw new RequestError('NotFound', `there is no host ${name}`);
  const cells = describeCells(known.host, snapshot.placements.get(name), [
    ...snapshot.fleets.values(),
  ]);
  return { host: hostView(known, snapshot), cells };
}
