import {
  type Check,
  type Host,
  mebibytes,
  type Placement,
  type Report,
} from '@softmetal/contracts';
import type { MachineStatus } from '../converge/pass';
import { othersUse, withoutReserve } from '../inventory/capacity';
import type { Domain } from '../inventory/domains';
import type { Link } from '../inventory/links';
import type { Survey } from '../inventory/survey';
import { assignmentsOf } from '../placement/assignments';
import type { Settings } from '../settings';

export function describeHost(
  settings: Settings,
  { hardware, diskGiB, firmware }: Pick<Survey, 'hardware' | 'diskGiB' | 'firmware'>,
  domains: Domain[],
  placement: Placement,
): Host {
  // A machine of ours that the placement lacks is never removed, so it counts like anyone's domain.
  const placed = new Set(assignmentsOf(placement).map(({ machine }) => machine.uuid));
  const others = domains.filter(({ ref }) => !placed.has(ref.uuid)).map(({ facts }) => facts);
  return {
    name: settings.hostName,
    labels: settings.labels,
    cells: withoutReserve(hardware.cells, mebibytes(settings.reservedMemory)),
    vfs: hardware.vfs,
    diskGiB: diskGiB * settings.diskOvercommit,
    firmware,
    others: othersUse(others, hardware.cells),
  };
}

/** The VM bridge is the one that a fleet names or, failing that, the first with an address. */
export function describeBridges(
  placement: Placement,
  links: Map<string, Link>,
): Pick<Report, 'bridges' | 'bridgeIp'> {
  const fleets = placement.fleets.filter(({ machines }) =>
    machines.some(({ tombstone }) => tombstone === undefined),
  );
  const addressed = [
    ...fleets.flatMap(({ vmBridge }) => vmBridge ?? []),
    ...fleets.flatMap(({ networks }) => networks.flatMap(({ bridge }) => bridge ?? [])),
  ].flatMap((name) => {
    const address = links.get(name)?.ipv4;
    return address === undefined ? [] : [[name, address] as const];
  });
  return { bridges: Object.fromEntries(addressed), bridgeIp: addressed[0]?.[1] };
}

export function describeMachines(
  placement: Placement,
  statusOf: (uuid: string) => MachineStatus,
): Pick<Report, 'generation' | 'machines'> {
  return {
    generation: placement.generation,
    machines: assignmentsOf(placement).map(({ fleet, machine: { uuid, name, bmcPort } }) => ({
      uuid,
      name,
      namespace: fleet.namespace,
      bmcPort,
      ...statusOf(uuid),
    })),
  };
}

export function unreachableCheck(detail: string): Check {
  const remedy = 'start libvirtd, and run the agent as root or as a member of the group libvirt';
  return { name: 'libvirt', result: 'failed', detail, remedy };
}
