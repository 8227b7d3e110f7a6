/** The checker counts from scratch. It imports nothing of the planner, so they share no mistake. */
import { displayName, type Host, type Placement } from '@softmetal/contracts';
import { checkAddresses } from './addresses';
import { checkHost } from './host';
import { Holdings, type Violation } from './violation';

/** Invariant 1. Where a host is absent from `hosts`, all that needs no inventory is checked. */
export function checkInvariants(
  placements: readonly Placement[],
  hosts: readonly Host[],
): Violation[] {
  const inventory = new Map(hosts.map((host) => [host.name, host]));
  return [
    ...checkIdentities(placements),
    ...checkAddresses(placements, hosts),
    ...placements.flatMap((placement) => [...checkHost(placement, inventory.get(placement.host))]),
  ];
}

function checkIdentities(placements: readonly Placement[]): Violation[] {
  const hosts = new Holdings('DuplicatePlacement');
  const uuids = new Holdings('DuplicateUuid');
  const names = new Holdings('DuplicateName');
  for (const { host, generation, fleets } of placements) {
    hosts.add(`host ${host}`, `a placement of generation ${generation}`);
    for (const { namespace, machines } of fleets) {
      for (const { uuid, name } of machines) {
        uuids.add(`UUID ${uuid}`, `${displayName({ namespace, name })} on ${host}`);
        names.add(`the name ${displayName({ namespace, name })}`, `${uuid} on ${host}`);
      }
    }
  }
  return [...hosts.violations(), ...uuids.violations(), ...names.violations()];
}
