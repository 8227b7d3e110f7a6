import {
  Fleet,
  FLEET_API_VERSION,
  type FleetRecord,
  keyOf,
  type MachineSet,
  type PlacedFleet,
  type Placement,
  shapeOf,
} from '@softmetal/contracts';

type Part = PlacedFleet & { host: string };

/**
 * The fleets' records after a loss. None is acted on: an old record may ask for fewer machines
 * than exist, and one that is made from placements lacks the selector and more.
 */
export function recoveredRecords(
  stored: ReadonlyMap<string, FleetRecord>,
  placements: Placement[],
): FleetRecord[] {
  const parts = new Map<string, [Part, ...Part[]]>();
  for (const fleet of placements.flatMap(({ host, fleets }) =>
    fleets.map((each) => ({ ...each, host })),
  )) {
    parts.set(keyOf(fleet), [fleet, ...(parts.get(keyOf(fleet)) ?? [])]);
  }
  const withMachines = [...parts].map(([key, fleets]): FleetRecord => {
    const old = stored.get(key);
    const generation = (old?.generation ?? 0) + 1;
    const { credentials } = fleets[0];
    return {
      format: 1,
      generation,
      state: 'recovered',
      fleet: fleetFrom(fleets),
      credentials,
      owner: old?.owner,
    };
  });
  // It may have been deleted since the copy was made, so it must not be placed again unasked.
  const without = [...stored]
    .filter(([key, { state }]) => state === 'active' && !parts.has(key))
    .map(([, record]): FleetRecord => ({
      ...record,
      generation: record.generation + 1,
      state: 'recovered',
    }));
  return [...withMachines, ...without];
}

/** As much of the fleet as its placements show. */
function fleetFrom(parts: [Part, ...Part[]]): Fleet {
  const [{ namespace, name, vmBridge, bmcNetwork }] = parts;
  const networks = new Map(
    parts.flatMap((part) =>
      part.networks.map(({ address, dhcpBlock, ...network }) => [network.name, network]),
    ),
  );
  const sets = new Map<string, MachineSet>();
  for (const part of parts) {
    for (const machine of part.machines.filter(({ tombstone }) => tombstone === undefined)) {
      const tail = `${machine.set}-${machine.index}`;
      const counted = machine.name === `${name}-${part.host}-${tail}` ? 'perHost' : 'replicas';
      const hasOwnName = counted === 'replicas' && machine.name !== `${name}-${tail}`;
      const count = Math.max(sets.get(machine.set)?.[counted] ?? 0, machine.index + 1);
      sets.set(machine.set, {
        name: machine.set,
        [counted]: count,
        machineName: hasOwnName ? machine.name : undefined,
        ...shapeOf(part, machine),
        labels: {},
      });
    }
  }
  return Fleet.parse({
    apiVersion: FLEET_API_VERSION,
    kind: 'Fleet',
    metadata: { namespace, name },
    spec: {
      vmBridge,
      bmc: { network: bmcNetwork },
      networks: [...networks.values()],
      machineSets: [...sets.values()],
    },
  });
}
