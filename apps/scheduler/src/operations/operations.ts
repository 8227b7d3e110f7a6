import { Injectable } from '@nestjs/common';
import {
  type ApiReply,
  type ApiRequest,
  displayName,
  type FleetRecord,
  type FleetRef,
  type FleetSnapshot,
  isUnderWay,
  keyOf,
  type ListRequest,
  MAX_SNAPSHOTS,
  type Operation,
  RequestError,
  type SnapshotView,
} from '@softmetal/contracts';
import { changeable, type Precondition } from '../fleets/fleets';
import { requireAgent, select, type Selected } from '../fleets/selection';
import { Scheduler } from '../schedule/scheduler';
import { type Snapshot, some } from '../state/snapshot';
import { page } from '../views/page';

type Started = ApiReply<'machine.wipe'>;

/** The command behind an operation. Its `key` gives the operation one ID, however often it arrives. */
export interface Order {
  key: string;
  precondition: Precondition;
}

/** The record has to name each machine of a wipe that is not for the whole fleet. */
const MAX_NAMED = 1000;

const refuse = (message: string): never => {
  throw new RequestError('Refused', message);
};

const refOf = ({ namespace, fleet }: { namespace: string; fleet: string }): FleetRef => ({
  namespace,
  name: fleet,
});

function activeRecord(snapshot: Snapshot, ref: FleetRef): FleetRecord {
  const record = changeable(snapshot, ref);
  return record.state === 'active'
    ? record
    : refuse(`fleet ${displayName(ref)} is ${record.state}`);
}

function snapshotNamed(record: FleetRecord, name: string): FleetSnapshot {
  const found = record.snapshots?.find((each) => each.name === name);
  if (found) return found;
  const names = record.snapshots?.map((each) => each.name).join(', ') || 'none';
  throw new RequestError(
    'NotFound',
    `fleet ${displayName(record.fleet.metadata)} has no snapshot ${name}; it has ${names}`,
  );
}

/** Checks every machine before any is touched. A wipe or a restore may replace one that has stalled. */
function admit(
  machines: Selected[],
  record: FleetRecord,
  { id, kind, powerOff }: Operation,
  snapshot: Snapshot,
): void {
  const fleet = displayName(record.fleet.metadata);
  if (record.operation && record.operation.id !== id)
    refuse(`a ${record.operation.kind} of fleet ${fleet} is under way`);
  if (machines.length === 0) refuse(`fleet ${fleet} has no machines`);
  for (const { view, machine } of machines) {
    requireAgent(view, 'snapshots', snapshot);
    const { operation } = machine;
    const isReplaced =
      view.phase === 'Failed' && kind !== 'snapshot' && operation?.kind !== 'snapshot';
    if (isUnderWay(operation) && operation.id !== id && !isReplaced)
      refuse(`a ${operation.kind} of ${displayName(view)} is under way`);
    if (!isUnderWay(operation) && view.phase !== 'Ready' && view.phase !== 'Failed')
      refuse(`${displayName(view)} is ${view.phase}: wait until it is Ready`);
  }
  const running = machines
    .filter(({ view }) => view.power === 'On')
    .map(({ view }) => displayName(view));
  if (running.length > 0 && !powerOff)
    refuse(
      `${some(running)} ${running.length > 1 ? 'are' : 'is'} running: power off first, or give --power-off`,
    );
}

/** Stores wipes, snapshots and restores in fleets' records. stamping.ts copies them to placements. */
@Injectable()
export class Operations {
  constructor(private readonly scheduler: Scheduler) {}

  wipe(
    { powerOff, ...targets }: ApiRequest<'machine.wipe'>,
    { key, precondition }: Order,
  ): Promise<Started> {
    return this.scheduler.transact(async (snapshot, writer) => {
      await precondition();
      const operation = { id: key.slice(0, 12), kind: 'wipe', powerOff } as const;
      const selected = select(snapshot, targets);
      const isWhole = targets.fleet !== undefined && !targets.machines && !targets.selector;
      if (!isWhole && selected.length > MAX_NAMED)
        refuse(`a wipe takes a whole fleet, or at most ${MAX_NAMED} machines`);
      const refs = new Map(selected.map(({ view }) => [keyOf(refOf(view)), refOf(view)]));
      const records = [...refs].map(([fleet, ref]) => {
        const record = activeRecord(snapshot, ref);
        const own = selected.filter(({ view }) => keyOf(refOf(view)) === fleet);
        admit(own, record, operation, snapshot);
        return {
          ...record,
          operation: {
            ...operation,
            machines: isWhole ? undefined : own.map(({ view }) => view.uuid),
          },
        };
      });
      for (const record of records) await writer.putFleet(record);
      return { operation: operation.id, fleets: [...refs.values()], machines: selected.length };
    });
  }

  create(request: ApiRequest<'snapshot.create'>, order: Order): Promise<Started> {
    return this.start(request, order, (record, id) => {
      const others = record.snapshots?.filter((each) => each.id !== id) ?? [];
      if (others.some(({ name }) => name === request.name))
        refuse(`there is a snapshot ${request.name} already: delete it first`);
      if (others.length >= MAX_SNAPSHOTS)
        refuse(`a fleet has at most ${MAX_SNAPSHOTS} snapshots: delete one first`);
      const snapshots = [...others, { name: request.name, id, time: new Date().toISOString() }];
      return { kind: 'snapshot', snapshot: id, snapshots };
    });
  }

  restore(request: ApiRequest<'snapshot.restore'>, order: Order): Promise<Started> {
    return this.start(request, order, (record) => {
      return {
        kind: 'restore',
        snapshot: snapshotNamed(record, request.name).id,
        snapshots: record.snapshots,
      };
    });
  }

  delete(request: ApiRequest<'snapshot.delete'>, { precondition }: Order): Promise<object> {
    return this.scheduler.transact(async (snapshot, writer) => {
      await precondition();
      const record = activeRecord(snapshot, refOf(request));
      const { id, name } = snapshotNamed(record, request.name);
      const operations = select(snapshot, request, { mayBeEmpty: true }).map(
        ({ machine }) => machine.operation,
      );
      if (
        [record.operation, ...operations].some((each) => isUnderWay(each) && each.snapshot === id)
      )
        refuse(`snapshot ${name} is being made or restored`);
      await writer.putFleet({
        ...record,
        snapshots: record.snapshots?.filter((each) => each.id !== id),
      });
      return {};
    });
  }

  private start(
    request: ApiRequest<'snapshot.create'>,
    { key, precondition }: Order,
    decide: (
      record: FleetRecord,
      id: string,
    ) => Pick<Operation, 'kind' | 'snapshot'> & Pick<FleetRecord, 'snapshots'>,
  ): Promise<Started> {
    return this.scheduler.transact(async (snapshot, writer) => {
      await precondition();
      const [ref, id] = [refOf(request), key.slice(0, 12)];
      const record = activeRecord(snapshot, ref);
      const { snapshots, ...what } = decide(record, id);
      const operation = { id, ...what, powerOff: request.powerOff };
      const machines = select(snapshot, request, { mayBeEmpty: true });
      admit(machines, record, operation, snapshot);
      await writer.putFleet({ ...record, snapshots, operation });
      return { operation: id, fleets: [ref], machines: machines.length };
    });
  }
}

export function listSnapshots(snapshot: Snapshot, request: ListRequest): ApiReply<'snapshot.list'> {
  const views = [...snapshot.fleets.values()].flatMap(
    ({ fleet: { metadata }, state, snapshots = [], operation }) => {
      const { namespace, name: fleet } = metadata;
      const isWanted =
        namespace === (request.namespace ?? namespace) && fleet === (request.fleet ?? fleet);
      if (!isWanted || state === 'deleted' || snapshots.length === 0) return [];
      const machines = select(snapshot, { namespace, fleet }, { mayBeEmpty: true });
      return snapshots.map(({ id, name, time }): SnapshotView => {
        const sizes = machines.flatMap(({ report }) => report?.snapshots?.[id] ?? []);
        const makes = (each: Operation | undefined) => isUnderWay(each) && each.id === id;
        const phase =
          makes(operation) || machines.some(({ machine }) => makes(machine.operation))
            ? 'Creating'
            : 'Ready';
        return {
          name,
          namespace,
          fleet,
          time,
          phase,
          machines: sizes.length,
          bytes: sizes.reduce((a, b) => a + b, 0),
        };
      });
    },
  );
  return page(
    views,
    ({ namespace, fleet, time, name }) => `${namespace}/${fleet} ${time} ${name}`,
    request,
  );
}
