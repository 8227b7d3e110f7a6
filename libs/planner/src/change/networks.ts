import { displayName, isManaged, keyOf, MAX_PLACEMENT_BYTES } from '@softmetal/contracts';
import { subnetOf, subnetsOverlap } from '@softmetal/contracts';
import type { Fleet, FleetRef, Network } from '@softmetal/contracts';
import { canonicalJson } from '../canonical';
import { fixedFieldChanges, makesBridge, withBridge } from '../demand/networks';
import { ipNumber, spanOfRange } from '../fit/address-spans';
import { jsonBytes, networkBytes } from '../fit/placement-size';
import type { Change, Refusal, Survivors } from './refusal';

export function* refuseCollisions(change: Change): Generator<Refusal> {
  const { metadata, spec } = change.next;
  for (const { fleet, network: theirs } of othersNetworks(change)) {
    const whose = `network ${theirs.name} of fleet ${displayName(fleet)}`;
    for (const [position, network] of spec.networks.entries()) {
      const ours = withBridge(metadata, network);
      if (!isManaged(ours) && !isManaged(theirs)) continue;
      const path = ['spec', 'networks', position];
      if (ours.bridge === theirs.bridge) {
        // Joining another fleet's bridge puts both on one wire, where one subnet is right.
        if (!makesBridge(ours) || !makesBridge(theirs)) continue;
        const message = `bridge ${ours.bridge ?? ''} belongs to ${whose}; choose another name`;
        yield { path: [...path, 'bridge'], message };
      }
      if (
        ours.subnet &&
        theirs.subnet &&
        subnetsOverlap(subnetOf(ours.subnet), subnetOf(theirs.subnet))
      ) {
        const message = `${ours.subnet} overlaps ${theirs.subnet}, ${whose}; choose another subnet`;
        yield { path: [...path, 'subnet'], message };
      }
    }
  }
}

/** Placements count too: a network outlives its record until its machines are gone. */
function othersNetworks({ next, fleets, placements }: Change) {
  const owners: { fleet: FleetRef; networks: Network[] }[] = [
    ...fleets
      .filter(({ state }) => state === 'active')
      .map(({ fleet }) => ({ fleet: fleet.metadata, networks: fleet.spec.networks })),
    ...placements.flatMap((p) => p.fleets.map((fleet) => ({ fleet, networks: fleet.networks }))),
  ];
  const distinct = new Map<string, { fleet: FleetRef; network: Network }>();
  for (const { fleet, networks } of owners) {
    if (keyOf(fleet) === keyOf(next.metadata)) continue;
    for (const network of networks.map((network) => withBridge(fleet, network))) {
      const { name, mode, subnet, bridge, uplink } = network;
      distinct.set([keyOf(fleet), name, mode, subnet, bridge, uplink].join(), { fleet, network });
    }
  }
  return distinct.values();
}

export function* refuseNetworkChanges(next: Fleet, survivors: Survivors[]): Generator<Refusal> {
  const wanted = next.spec.networks.map((network) => withBridge(next.metadata, network));
  for (const { placement, fleet, machines } of survivors) {
    let growthBytes = 0;
    for (const [position, network] of wanted.entries()) {
      const placed = fleet.networks.find(({ name }) => name === network.name);
      if (!placed) continue;
      growthBytes += networkBytes(network) - networkBytes(placed);
      const users = machines.flatMap(({ name, interfaces }) =>
        interfaces.filter((nic) => nic.network === network.name).map(({ ip }) => ({ name, ip })),
      );
      if (!users[0]) continue;
      const path = ['spec', 'networks', position];

      const changes = fixedFieldChanges(placed, network);
      for (const { field, from, to } of changes) {
        // A default gateway moves with its subnet; the subnet's refusal says all.
        if (field === 'gateway' && changes.some((other) => other.field === 'subnet')) continue;
        const change = `from ${canonicalJson(from ?? 'none')} to ${canonicalJson(to ?? 'none')}`;
        const message = `${users[0].name} is on network ${network.name}, so its ${field} cannot change ${change}; remove its machines first`;
        yield { path: [...path, field], message };
      }

      if (!network.range || changes.length > 0) continue;
      const { first, last } = spanOfRange(network.range);
      if (placed.uplink)
        users.push({ name: `the bridge on ${placement.host}`, ip: placed.address });
      for (const { name, ip } of users) {
        if (!ip || (first <= ipNumber(ip) && ipNumber(ip) <= last)) continue;
        yield {
          path: [...path, 'range'],
          message: `${name} has ${ip}, which this range leaves out`,
        };
      }
    }
    if (growthBytes > 0 && jsonBytes(placement) + growthBytes > MAX_PLACEMENT_BYTES) {
      const message = `this would grow the placement of ${placement.host} past ${MAX_PLACEMENT_BYTES} bytes`;
      yield { path: ['spec', 'networks'], message };
    }
  }
}
