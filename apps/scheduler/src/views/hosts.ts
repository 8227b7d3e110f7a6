import type { ApiReply, HostView, PageRequest } from '@softmetal/contracts';
import type { KnownHost } from '../schedule/hosts';
import type { Snapshot } from '../schedule/snapshot';
import { page } from './page';

export function hostView(
  { host, report, silent, retired }: KnownHost,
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
    networks: fleets.flatMap(({ namespace, name: fleet, networks }) =>
      networks.map(({ name, bridge, address, dhcpBlock }) => ({
        namespace,
        fleet,
        name,
        bridge,
        address: address ?? (bridge === undefined ? undefined : report.bridges[bridge]),
        dhcpBlock,
      })),
    ),
    checks: report.checks,
  };
}

export function listHosts(snapshot: Snapshot, request: PageRequest): ApiReply<'hosts.list'> {
  const views = [...snapshot.hosts.values()].map((known) => hostView(known, snapshot));
  return page(views, ({ name }) => name, request);
}
