import { Injectable } from '@nestjs/common';
import { type ApiRequest, type KeyStatus, RequestError } from '@softmetal/contracts';
import { ClusterStore, type Writer } from '../state/cluster-store';
import { type Snapshot, some } from '../state/snapshot';
import { KeySource } from './key-source';

/** Lists that are longer would not fit in one message. */
const MAX_LISTED = 1000;

/**
 * A rotation is one write to the key file. Everything else follows from that file: the scheduler's
 * pass seals the stored passwords again, and each host is sent new secrets.
 */
@Injectable()
export class Rotation {
  constructor(
    private readonly store: ClusterStore,
    private readonly source: KeySource,
  ) {}

  async rotate({ version }: ApiRequest<'cluster.rotate'>): Promise<{ version: number }> {
    const { key, hosts, hold } = await this.store.read();
    if (hold !== undefined) throw new RequestError('Unavailable', hold);
    if (version > key.version + 1) {
      throw new RequestError('Invalid', `version: the next one is ${key.version + 1}`);
    }
    const tooOld = [...hosts.values()].filter(({ report, retired }) => !report.keys && !retired);
    if (tooOld.length > 0) {
      const names = some(tooOld.map(({ host }) => host.name));
      throw new RequestError(
        'Refused',
        `${names} can work only with the present key: upgrade or retire each such host first`,
      );
    }
    await this.source.rotateTo(version);
    return { version: (await this.store.refresh()).key.version };
  }

  async status(): Promise<KeyStatus> {
    const snapshot = await this.store.read();
    const { key, hosts, fleets } = snapshot;
    const behind = [...hosts.values()]
      .filter(({ report, retired }) => !retired && report.keys?.receipt?.keyVersion !== key.version)
      .map(({ host, withoutSecrets }) => ({ name: host.name, reason: withoutSecrets }))
      .sort((a, b) => Number(a.reason !== undefined) - Number(b.reason !== undefined));
    const exposed = [...fleets.values()]
      .filter(({ state }) => state === 'active' || state === 'recovered')
      .filter(({ credentials }) => (credentials.keyVersion ?? 1) < key.version)
      .map(({ fleet: { metadata } }) => ({ namespace: metadata.namespace, name: metadata.name }));
    return {
      version: key.version,
      resealed: resealedRecords(snapshot).length === 0,
      behind: behind.slice(0, MAX_LISTED),
      exposed: exposed.slice(0, MAX_LISTED),
    };
  }
}

function resealedRecords({ fleets, key }: Snapshot) {
  return [...fleets.values()].flatMap((record) => {
    const { credentials } = record;
    const sealedPassword = credentials.sealedPassword && key.reseal(credentials.sealedPassword);
    if (sealedPassword === credentials.sealedPassword) return [];
    return [{ ...record, credentials: { ...credentials, sealedPassword } }];
  });
}

/** A fleet keeps its generation, because nothing that it asks for has changed. */
export async function resealPasswords(snapshot: Snapshot, writer: Writer): Promise<void> {
  if (snapshot.key.version === 1) return;
  for (const record of resealedRecords(snapshot)) await writer.putFleet(record);
}
