import {
  BareMetalHosts,
  Fleet,
  FleetSpec,
  Interface,
  isManaged,
  MachineSet,
  MAX_NETWORKS,
  Network,
} from '@softmetal/contracts';
import { valueAt } from '../document';
import { itemsAt, wellFormed } from '../schema/well-formed';

/**
 * As much of a Fleet as is well formed, so that rules across fields can be checked beside a
 * malformed one. A field that was left out has no key; a malformed one has the value undefined.
 */
export interface Draft {
  metadata: Partial<Fleet['metadata']>;
  hostSelector: FleetSpec['hostSelector'];
  bmc: FleetSpec['bmc'] | undefined;
  bmcNetwork: string | undefined;
  bareMetalHosts: Partial<BareMetalHosts>;
  networks: DraftNetwork[];
  machineSets: DraftSet[];
}

export type DraftNetwork = Partial<Network>;
export type DraftSet = Partial<Omit<MachineSet, 'interfaces'>> & {
  interfaces: Partial<Interface>[];
};

export const managed = ({ mode }: DraftNetwork): boolean =>
  mode !== undefined && isManaged({ mode });

export function draftOf(fleet: unknown): Draft {
  const selector = valueAt(fleet, ['spec', 'hostSelector']);
  return {
    metadata: wellFormed(Fleet.shape.metadata, valueAt(fleet, ['metadata'])),
    hostSelector: FleetSpec.shape.hostSelector.safeParse(selector).data,
    bmc: FleetSpec.shape.bmc.safeParse(valueAt(fleet, ['spec', 'bmc'])).data,
    bareMetalHosts: wellFormed(BareMetalHosts, valueAt(fleet, ['spec', 'bareMetalHosts'])),
    bmcNetwork: Network.shape.name.safeParse(valueAt(fleet, ['spec', 'bmc', 'network'])).data,
    networks: itemsAt(fleet, 'spec', 'networks')
      .slice(0, MAX_NETWORKS)
      .map((network) => wellFormed(Network, network)),
    machineSets: itemsAt(fleet, 'spec', 'machineSets').map((set) => ({
      ...wellFormed(MachineSet, set),
      interfaces: itemsAt(set, 'interfaces').map((nic) => wellFormed(Interface, nic)),
    })),
  };
}
