/** Fleet records, parsed and hashed once, in the terms that fitting uses. */
import {
  compareNames,
  type Feature,
  featuresOfNetwork,
  featuresOfShape,
  type FleetRecord,
  type FleetRef,
  type FleetSpec,
  type Host,
  keyOf,
  type MachineSet,
  type Network,
  parseCpuList,
  type SealedCredentials,
  type Shape,
  shapeOfSet,
} from '@softmetal/contracts';
import { canonicalJson, digest } from '../canonical';
import { getOrCreate } from '../collections';
import { type NetworkSpans, spansOf } from '../fit/address-spans';
import { claimBytes } from '../fit/placement-size';
import { type VfNeed, vfNeedsOf } from '../fit/vfs';
import { diskMiBOf, type Footprint, footprintOf } from './footprint';
import { type Counts, countsOf } from './names';
import { firstMac, withBridge } from './networks';
import { avoidsSimulated, hostsNamedBy, selectsHost } from './selector';

export interface WantedNetwork extends NetworkSpans {
  spec: Network;
}

export interface WantedFleet extends FleetRef, Counts {
  key: string;
  spec: FleetSpec;
  credentials: SealedCredentials;
  isDeleting: boolean;
  imageMiB: FleetRecord['imageMiB'];
  excludedCpus: ReadonlySet<number>;
  /** Every setting of the fleet that a HostCapacity depends on, as a cache key. */
  poolSettings: string;
  networks: ReadonlyMap<string, WantedNetwork>;
}

/** What each machine of one set needs. */
export interface Demand extends Footprint {
  fleet: WantedFleet;
  set: MachineSet;
  shape: Shape;
  shapeKey: string;
  diskMiB: number;
  /** In a resize, the shapes whose overhead is booked already. */
  heldShapes?: readonly Shape[];
  interfaces: { name: string; network: WantedNetwork }[];
  bmcNetwork?: WantedNetwork;
  /** A network that it needs and the fleet does not define. Then it fits nowhere. */
  unknownNetwork?: string;
  vfs: VfNeed[];
  /** What a host's agent must support. */
  features: Feature[];
  /** What its claims add to a placement. */
  claimBytes: number;
  /** The hosts that the fleet selects and the set allows, in name order. */
  hosts: readonly Host[];
}

/** Returns the fleets by key, in key order. A `deleted` record counts as absent. */
export function wantedFleets(records: readonly FleetRecord[]): Map<string, WantedFleet> {
  const fleets = records.filter(({ state }) => state !== 'deleted').map(wantedFleet);
  fleets.sort((a, b) => compareNames(a.key, b.key));
  return new Map(fleets.map((fleet) => [fleet.key, fleet]));
}

function wantedFleet({ state, credentials, imageMiB, indexes, fleet }: FleetRecord): WantedFleet {
  const { metadata, spec } = fleet;
  const isDeleting = state === 'deleting';
  const networks = spec.networks.map((network) => ({
    spec: withBridge(metadata, network),
    ...spansOf(network, firstMac(metadata, network)),
  }));
  return {
    key: keyOf(metadata),
    namespace: metadata.namespace,
    ...countsOf(fleet, indexes),
    spec,
    credentials,
    isDeleting,
    imageMiB,
    excludedCpus: new Set(parseCpuList(spec.cpuExclude ?? '')),
    poolSettings: `${spec.cpuOvercommit} ${spec.cpuExclude ?? ''} ${JSON.stringify(imageMiB ?? {})}`,
    networks: new Map(networks.map((network) => [network.spec.name, network])),
    ...(isDeleting && { sets: new Map<string, MachineSet>() }),
  };
}

type Attachments = Pick<Demand, 'interfaces' | 'bmcNetwork'>;

export function networksOf({ interfaces, bmcNetwork }: Attachments): Set<WantedNetwork> {
  const networks = new Set(interfaces.map(({ network }) => network));
  return bmcNetwork ? networks.add(bmcNetwork) : networks;
}

export function featuresOf(demand: Attachments & Pick<Demand, 'shape'>): Feature[] {
  const ofNetworks = [...networksOf(demand)].flatMap(({ spec }) => featuresOfNetwork(spec));
  return [...featuresOfShape(demand.shape), ...ofNetworks];
}

/** Returns a demand for each set, by fleet and then in file order. */
export function demandsOf(fleets: Iterable<WantedFleet>, hosts: readonly Host[]): Demand[] {
  const selections = new Map<string, Host[]>();
  return [...fleets].flatMap((fleet) => {
    const { hostSelector } = fleet.spec;
    const selector = canonicalJson(hostSelector);
    return [...fleet.sets.values()].map((set) => {
      const selected = getOrCreate(selections, `${selector} ${set.host ?? ''}`, () => {
        const isAvoided = avoidsSimulated(hostSelector, set.host, hosts);
        return (set.host === undefined ? hosts : hostsNamedBy(set.host, hosts)).filter(
          (host) => selectsHost(hostSelector, host) && !isAvoided(host),
        );
      });
      return demandOf(fleet, set, selected);
    });
  });
}

function demandOf(fleet: WantedFleet, set: MachineSet, hosts: readonly Host[]): Demand {
  const shape = shapeOfSet(set);
  const interfaces = shape.interfaces.flatMap(({ name, network: networkName }) => {
    const network = fleet.networks.get(networkName);
    return network ? [{ name, network }] : [];
  });
  const { network: bmc } = fleet.spec.bmc;
  const bmcNetwork = bmc === undefined ? undefined : fleet.networks.get(bmc);
  const networks = [...shape.interfaces.map(({ network }) => network), ...(bmc ? [bmc] : [])];
  const vfs = vfNeedsOf(interfaces.map(({ network }) => network.spec));
  return {
    ...footprintOf(shape),
    fleet,
    set,
    shape,
    shapeKey: digest(shape),
    diskMiB: diskMiBOf([shape], fleet.imageMiB),
    interfaces,
    bmcNetwork,
    unknownNetwork: networks.find((name) => !fleet.networks.has(name)),
    vfs,
    features: featuresOf({ shape, interfaces, bmcNetwork }),
    claimBytes: claimBytes(shape, vfs.length),
    hosts,
  };
}
