import { watchFile } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import {
  format,
  HostSecrets,
  type MachineSecrets,
  type SealedCredentials,
} from '@softmetal/contracts';
import { cachedFile, clusterKeyPath, parseRecord, writeRecord } from '@softmetal/state-folder';
import { type ClusterKey, credentialsDigest } from './cluster-key';
import { HostKey } from './host-key';
import { parseClusterKey, readOrCreateSecret } from './key-file';
import { type SecretKey, VersionedKey } from './secret-key';

export const HOST_KEY_FILE = 'host.key';
export const SECRETS_FILE = 'secrets.json';

const WATCH_INTERVAL_MS = 100;

const SecretsFile = z.object({ format, sealed: z.string() });

interface Place {
  stateDir: string;
  clusterKeyFile?: string;
}

/**
 * The keys in a host's state folder, which its agent and its gateway share. They are the host's own
 * key, and the secrets that the scheduler has sent. A host that can read the cluster key, as every
 * host of the first release can, works out from it whatever it has not been sent.
 */
export class Keyring extends VersionedKey {
  private readonly path: string;
  private readonly readSecrets: () => HostSecrets | undefined;
  private readonly readClusterKey: () => ClusterKey | undefined;

  private constructor(
    readonly hostKey: HostKey,
    private readonly place: Place,
  ) {
    super();
    this.path = join(place.stateDir, SECRETS_FILE);
    this.readClusterKey = cachedFile(clusterKeyPath(place), parseClusterKey);
    this.readSecrets = cachedFile(this.path, (text, path) => {
      // If the host's key was replaced, the scheduler sends the secrets again.
      const json = hostKey.open(parseRecord(path, text, SecretsFile).sealed);
      return json === undefined ? undefined : parseRecord(path, json, HostSecrets);
    });
  }

  static async open(place: Place): Promise<Keyring> {
    const secret = await readOrCreateSecret(join(place.stateDir, HOST_KEY_FILE));
    const keyring = new Keyring(new HostKey(secret), place);
    // A file that cannot be read stops the start.
    keyring.readClusterKey();
    keyring.readSecrets();
    return keyring;
  }

  /** Returns the keyring of another simulated host, which has the same keys and secrets of its own. */
  withSecretsIn(stateDir: string): Keyring {
    return new Keyring(this.hostKey, { stateDir, clusterKeyFile: clusterKeyPath(this.place) });
  }

  get clusterKey(): ClusterKey | undefined {
    return this.readClusterKey();
  }

  get secrets(): HostSecrets | undefined {
    const [secrets, key] = [this.readSecrets(), this.clusterKey];
    return key && key.id !== secrets?.cluster ? undefined : secrets;
  }

  /** This is empty until the host has been sent its first secrets. */
  get clusterId(): string {
    return this.clusterKey?.id ?? this.secrets?.cluster ?? '';
  }

  /** What a BMC stores is sealed with the host's key. The first release used the cluster's. */
  get versions(): readonly [SecretKey, ...SecretKey[]] {
    const former = this.clusterKey?.at(1);
    return former ? [former, this.hostKey] : [this.hostKey];
  }

  /**
   * Returns a machine's secrets under these credentials. Secrets for other credentials will do only
   * if they were sent for a later placement than `generation`.
   */
  secretsFor(
    uuid: string,
    credentials: SealedCredentials,
    generation = 0,
  ): MachineSecrets | undefined {
    const { secrets } = this;
    const sent = secrets?.machines[uuid];
    if (sent?.credentials === credentialsDigest(credentials)) return sent;
    const isLater = secrets !== undefined && secrets.generation > generation;
    return this.derive(uuid, credentials) ?? (isLater ? sent : undefined);
  }

  operatorToken(uuid: string): string | undefined {
    return this.secrets?.machines[uuid]?.token ?? this.clusterKey?.operatorToken(uuid);
  }

  /** Only the agent calls this. */
  async save(secrets: HostSecrets): Promise<void> {
    await writeRecord(this.path, { format: 1, sealed: this.seal(JSON.stringify(secrets)) });
  }

  /** Calls `listener` soon after another process has saved new secrets. */
  watch(listener: () => void): void {
    // Polling needs none of the host's inotify instances, which containers tend to use up.
    watchFile(this.path, { persistent: false, interval: WATCH_INTERVAL_MS }, listener);
  }

  /**
   * Ends this process if the host's key is replaced, which happens when the agent or the gateway starts
   * and finds no key. With different keys, the gateway could not read the secrets that the agent saves.
   */
  endIfKeyIsReplaced(): void {
    const path = join(this.place.stateDir, HOST_KEY_FILE);
    const idInFile = cachedFile(path, (text) => new HostKey(text.trim()).id);
    watchFile(path, { persistent: false, interval: 1000 }, () => {
      if ((idInFile() ?? this.hostKey.id) !== this.hostKey.id) process.kill(process.pid);
    });
  }

  private derive(uuid: string, credentials: SealedCredentials): MachineSecrets | undefined {
    try {
      return this.clusterKey?.secretsFor(uuid, credentials);
    } catch {
      // The host's copy of the cluster key is from before a rotation.
      return undefined;
    }
  }
}
