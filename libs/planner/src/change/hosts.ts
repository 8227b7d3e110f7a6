/** Only what a change newly forbids is refused: the same file must apply again after a host drifts. */
import { formatCpuList, parseCpuList, shapeOf, type FleetSpec } from '@softmetal/contracts';
import { same } from '../canonical';
import { groupBy, sum } from '../collections';
import { impliedLabels, selectsHost, termsOf } from '../demand/selector';
import type { Refusal, Survivors } from './refusal';

export function* refuseHostSelector(
  previous: FleetSpec | undefined,
  next: FleetSpec,
  survivors: Survivors[],
): Generator<Refusal> {
  const oldTerms = termsOf(previous?.hostSelector);
  const added = termsOf(next.hostSelector).filter(
    (term) => !oldTerms.some((old) => same(old, term)),
  );
  const path = ['spec', 'hostSelector'];
  for (const { placement, host, machines } of survivors) {
    const name = placement.host;
    const where = `${machines[0].name} is on ${name}`;
    if (!host && added.some(({ key }) => !Object.hasOwn(impliedLabels(name), key))) {
      yield { path, message: `${where}, whose labels are unknown until it reports` };
    } else if (!selectsHost({ matchExpressions: added }, host ?? { name, labels: {} })) {
      yield { path, message: `${where}, which this would leave out; machines are never moved` };
    }
  }
}

export function* refuseCpuExclude(
  previous: FleetSpec | undefined,
  next: FleetSpec,
  survivors: Survivors[],
): Generator<Refusal> {
  const before = new Set(parseCpuList(previous?.cpuExclude ?? ''));
  const after = new Set(parseCpuList(next.cpuExclude ?? ''));
  const isAdded = (cpu: number) => after.has(cpu) && !before.has(cpu);
  const path = ['spec', 'cpuExclude'];

  for (const { placement, host, fleet, machines } of survivors) {
    const cores = host?.cells.flatMap((cell) => cell.cores) ?? [];
    const withSiblings = (cpus: number[]) => [
      ...cpus,
      ...cores.filter((core) => core.some((cpu) => cpus.includes(cpu))).flat(),
    ];
    for (const { name, cpus } of machines) {
      const lost = cpus ? withSiblings(cpus).filter(isAdded) : [];
      if (lost.length === 0) continue;
      const message = `${name} holds CPUs ${formatCpuList(lost)} of ${placement.host}, and cannot be moved off them`;
      yield { path, message };
    }

    for (const [id, shared] of groupBy(
      machines.filter(({ cpus }) => !cpus),
      ({ cell }) => cell,
    )) {
      const pool = fleet.sharedCpus[id] ?? [];
      if (!pool.some(isAdded)) continue;
      const dedicated = placement.fleets.flatMap((f) =>
        f.machines.flatMap(({ cpus = [] }) => cpus),
      );
      const taken = new Set([...withSiblings(dedicated), ...(host?.others.cpus ?? [])]);
      const inCell = host?.cells.find((cell) => cell.id === id)?.cores.flat() ?? pool;
      const left = inCell.filter((cpu) => !after.has(cpu) && !taken.has(cpu)).length;
      const vcpus = sum(shared, (machine) => shapeOf(fleet, machine).vcpus);
      const needed = Math.ceil(vcpus / next.cpuOvercommit);
      if (left >= needed) continue;
      const message = `the shared machines in cell ${id} of ${placement.host} need ${needed} of its CPUs; this leaves ${left}`;
      yield { path, message };
    }
  }
}
