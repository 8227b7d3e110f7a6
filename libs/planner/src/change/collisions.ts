/** A fleet's networks against those of other fleets, in both IP families. */
import {
  displayName,
  isManaged,
  keyOf,
  libvirtNetworkName,
  subnetOf,
  subnetsOverlap,
} from '@softmetal/contracts';
import type { FleetRef, Network } from '@softmetal/contracts';
import { makesBridge, withBridge } from '../demand/networks';
import { selectsHost } from '../demand/selector';
import type { Change, Refusal } from './refusal';

export function* refuseCollisions(change: Change): Generator<Refusal> {
  const { metadata, spec } = change.next;
  for (const { fleet, network: theirs } of othersNetworks(change)) {
    const whose = `network ${theirs.name} of fleet ${displayName(fleet)}`;
    for (const [position, network] of spec.networks.entries()) {
      const ours = withBridge(metadata, network);
      const path = ['spec', 'networks', position];
      const wantSameNic = ours.uplink && ours.uplink === theirs.uplink && ours.vlan === theirs.vlan;
      const host = wantSameNic && ours.bridge !== theirs.bridge && hostInCommon(change, fleet);
      if (host) {
        const message = `${ours.uplink ?? ''} of ${host} is the uplink of ${whose}; join its bridge, ${theirs.bridge ?? ''}`;
        yield { path: [...path, 'uplink'], message };
      }

      if (!isManaged(ours) && !isManaged(theirs)) continue;
      if (libvirtNetworkName(metadata, ours) === libvirtNetworkName(fleet, theirs)) {
        // Without a subnet, a fleet only joins the network, and never defines it.
        if (ours.subnet === undefined && theirs.subnet === undefined) continue;
        const message = `${libvirtNetworkName(metadata, ours)} is ${whose}; fleets share a libvirt network only if none gives it a subnet`;
        yield { path: [...path, 'libvirtName'], message };
        continue;
      }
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

function hostInCommon({ next, fleets, hosts = [] }: Change, other: FleetRef): string | undefined {
  const theirs = fleets.find(({ fleet }) => keyOf(fleet.metadata) === keyOf(other))?.fleet.spec;
  return hosts.find(
    (host) => selectsHost(next.spec.hostSelector, host) && selectsHost(theirs?.hostSelector, host),
  )?.name;
}

/** Placements count too: a network outlives its record until its machines are gone. */
function othersNetworks({ next, fleets, placements }: Change) {
  const distinct = new Map<string, { fleet: FleetRef; network: Network }>();
  const note = (fleet: FleetRef, networks: Network[]): void => {
    if (fleet.name === next.metadata.name && fleet.namespace === next.metadata.namespace) return;
    for (const network of networks.map((network) => withBridge(fleet, network))) {
      const { name, mode, subnet, bridge, uplink, libvirtName } = network;
      distinct.set([keyOf(fleet), name, mode, subnet, bridge, uplink, libvirtName].join(), {
        fleet,
        network,
      });
    }
  };
  for (const { state, fleet } of fleets)
    if (state === 'active') note(fleet.metadata, fleet.spec.networks);
  for (const placement of placements)
    for (const fleet of placement.fleets) note(fleet, fleet.networks);
  return distinct.values();
}
