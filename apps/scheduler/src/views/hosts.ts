import type { ApiReply, HostView, PageRequest } from '@softmetal/contracts';
import type { KnownHost } from '../schedule/hosts';
import type { Snapshot } from '../schedule/snapshot';
import { inKeyOrder, pageOfSorted } from './page';

export function hostView(
  { host, report, silent, retired }: KnownHost,
  { placements }: Snapshot,
): HostView {
  const fleets = placements.get(host.name)?.fleets ?? [];
  const borrowed = new Map(report.machines.map((seen) => [seen.uuid, seen.borrowedNetworks]));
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
    networks: fleets.flatMap(({ namespace, name: fleet, networks, machines }) =>
      networks.map(({ name, libvirtName, bridge, address, dhcpBlock }) =>
        // What was planned for a network does not hold for somebody else's.
        libvirtName && machines.some(({ uuid }) => borrowed.get(uuid)?.includes(name))
          ? { namespace, fleet, name }
          : {
              namespace,
              fleet,
              name,
              bridge,
              address: address ?? (bridge === undefined ? undefined : report.bridges[bridge]),
              dhcpBlock,
            },
      ),
    ),
    checks: report.checks,
  };
}

export function listHosts(snapshot: Snapshot, request: PageRequest): ApiReply<'hosts.list'> {
  const sorted = inKeyOrder([...snapshot.hosts.values()], ({ host }) => host.name);
  return pageOfSorted(sorted, request, (known) => hostView(known, snapshot));
}
