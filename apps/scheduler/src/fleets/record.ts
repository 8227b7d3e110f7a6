import type { Fleet, FleetRecord } from '@softmetal/contracts';
import type { ClusterKey } from '@softmetal/credentials';

/** Stored records have been through JSON, which keeps neither undefined nor an order of keys. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    typeof item === 'object' && item !== null && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
}

/** The record that applying `fleet` leaves: `current` itself if that says the same already. */
export function recordFor(
  fleet: Fleet,
  current: FleetRecord | undefined,
  key: ClusterKey,
): FleetRecord {
  const { credentials: login, secretRef, ...bmc } = fleet.spec.bmc;
  const record: FleetRecord = {
    format: 1,
    generation: current?.generation ?? 0,
    state: 'active',
    fleet: { ...fleet, spec: { ...fleet.spec, bmc } },
    credentials: {
      username: login?.username ?? 'admin',
      sealedPassword: login?.password === undefined ? undefined : key.seal(login.password),
    },
  };
  if (current && canonical(record) === canonical(current)) return current;
  return { ...record, generation: record.generation + 1 };
}
