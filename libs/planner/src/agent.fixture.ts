import { mebibytes } from '@softmetal/contracts';

const machinesOf = (placement) =>
  (placement?.fleets ?? []).flatMap((fleet) =>
    fleet.machines.map((machine) => ({ fleet, machine })),
  );

/** Each thing that a guest with these claims uses, and how much of it. */
function usage(fleet, { shape, cpus, interfaces }) {
  const { vcpus, memory, hugepages = 'memory' } = fleet.shapes[shape];
  const nics = interfaces.flatMap(({ network, mac, ip, vfs = [] }) => [
    network,
    mac,
    ip ?? mac,
    ...vfs,
  ]);
  return {
    ...Object.fromEntries(
      [...nics, ...(cpus ?? []).map((cpu) => `CPU ${cpu}`)].map((thing) => [thing, 1]),
    ),
    ...(!cpus && { 'shared vCPUs': vcpus }),
    [hugepages]: mebibytes(memory),
  };
}

/** A model of a host whose guests run with what they were started with, and whose agent may lag. */
export class Agent {
  private accepted;
  private readonly running = new Map();

  constructor(readonly host: string) {}

  /** Starts the new machines, and removes those with a tombstone. */
  accept(placement) {
    this.accepted = placement;
    for (const { fleet, machine } of machinesOf(placement)) {
      if (machine.tombstone) this.running.delete(machine.uuid);
      else if (!this.running.has(machine.uuid))
        this.running.set(machine.uuid, usage(fleet, machine));
    }
  }

  restart(mask) {
    machinesOf(this.accepted).forEach(({ fleet, machine }, i) => {
      if (mask[i % mask.length] && !machine.tombstone)
        this.running.set(machine.uuid, usage(fleet, machine));
    });
  }

  get report() {
    if (!this.accepted) return undefined;
    const uuids = (test) =>
      new Set(
        machinesOf(this.accepted)
          .filter(test)
          .map(({ machine }) => machine.uuid),
      );
    const isSettled = ({ fleet, machine }) =>
      JSON.stringify(this.running.get(machine.uuid)) === JSON.stringify(usage(fleet, machine));
    return {
      gone: uuids(({ machine }) => machine.tombstone),
      settled: { generation: this.accepted.generation, uuids: uuids(isSettled) },
    };
  }

  /** What guests run with, or could be started with, that `placement` does not keep for them. */
  unprotected(placement) {
    const kept = new Map(
      machinesOf(placement).map(({ fleet, machine }) => [
        machine.uuid,
        [machine, ...(machine.held ?? [])].map((claims) => usage(fleet, claims)),
      ]),
    );
    const defined = machinesOf(this.accepted)
      .filter(({ machine }) => !machine.tombstone)
      .map(({ fleet, machine }) => [machine.uuid, usage(fleet, machine)]);
    return [...this.running, ...defined].flatMap(([uuid, used]) =>
      Object.keys(used)
        .filter((thing) => !kept.get(uuid)?.some((claims) => claims[thing] >= used[thing]))
        .map((thing) => `${uuid} uses ${thing}`),
    );
  }
}
