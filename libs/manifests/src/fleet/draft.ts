import {
  Fleet,
  FleetSpec,
  Interface,
  MachineSet,
  MAX_NETWORKS,
  Network,
} from '@softmetal/contracts';
import { z } from 'zod';
import { isList, isMapping, valueAt } from '../document';

/**
 * As much of a Fleet as is well formed, so that rules across fields can be checked beside a
 * malformed one. A field that was left out has no key; a malformed one has the value undefined.
 */
export interface Draft {
  metadata: Partial<Fleet['metadata']>;
  hostSelector: FleetSpec['hostSelector'];
  bmcNetwork: string | undefined;
  networks: DraftNetwork[];
  machineSets: DraftSet[];
}

export type DraftNetwork = Partial<Network>;
export type DraftSet = Partial<Omit<MachineSet, 'interfaces'>> & {
  interfaces: Partial<Interface>[];
};

function wellFormed<T extends z.ZodObject>(schema: T, value: unknown): Partial<z.output<T>> {
  if (!isMapping(value)) return {};
  const shape: z.core.$ZodShape = schema.shape;
  const fields = Object.entries(shape)
    .map(([key, field]) => [key, z.safeParse(field, value[key]).data] as const)
    .filter(([key, data]) => data !== undefined || value[key] !== undefined);
  // Each value is the output of its own field's schema.
  return Object.fromEntries(fields) as Partial<z.output<T>>;
}

/** Whatever stands in place of a list counts as one malformed item. */
function itemsAt(value: unknown, ...path: string[]): unknown[] {
  const list = valueAt(value, path) ?? [];
  return isList(list) ? list : [undefined];
}

export function draftOf(fleet: unknown): Draft {
  const selector = valueAt(fleet, ['spec', 'hostSelector']);
  return {
    metadata: wellFormed(Fleet.shape.metadata, valueAt(fleet, ['metadata'])),
    hostSelector: FleetSpec.shape.hostSelector.safeParse(selector).data,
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
