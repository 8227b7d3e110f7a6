/** A host's credential, and what `join` keeps of it in the state folder. */
import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { natsUrlsOf, tryLogin } from '@softmetal/bus';
import { format, scalars } from '@softmetal/contracts';
import { ClusterKey, Keyring, SECRETS_FILE } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import {
  clusterKeyPath,
  natsUrlPath,
  readIfPresent,
  readRecord,
  writeDurably,
  writeRecord,
} from '@softmetal/state-folder';
import { readSource } from '../client/files';
import { caPath, runsNats, withAuthority } from './nats';

function isLoginUrl(list: string): boolean {
  try {
    return natsUrlsOf(list).every(({ password, search }) => password !== '' && search === '');
  } catch {
    return false;
  }
}

const HostCredential = z.object({
  format,
  kind: z.literal('host', 'only a host\'s will do, from "softmetal credential issue host"'),
  name: scalars.dnsName,
  hosts: z.array(scalars.dnsName).optional(),
  url: z.string().refine(isLoginUrl, 'expected tls://USER:PASSWORD@HOST:PORT'),
  ca: z.string().optional(),
  cluster: z.string().optional(),
  /** Only a credential from the first release has this, since that scheduler sends hosts no secrets. */
  clusterKey: z.string().trim().min(32).optional(),
});
export type HostCredential = z.infer<typeof HostCredential>;

export async function readHostCredential(path: string): Promise<HostCredential> {
  const { name, content } = await readSource(path);
  let json: unknown;
  try {
    json = JSON.parse(Buffer.from(content).toString());
  } catch {
    // The parser's message quotes the text, which is secret.
    throw new UsageError(`${name}: not a credential: it is not JSON`);
  }
  const { data, error } = HostCredential.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  throw new UsageError([name, ...(issue?.path ?? []), issue?.message].join(': '));
}

const memberPath = (stateDir: string): string => join(stateDir, 'joined.json');

/** With `hosts`, the folder is a simulator's, and these are the hosts that it may run. */
const Membership = HostCredential.pick({ format: true, name: true, hosts: true });
export type Membership = z.infer<typeof Membership>;

export const membershipOf = (stateDir: string): Promise<Membership | undefined> =>
  readRecord(memberPath(stateDir), Membership);

/** The name under which this folder's host has joined a cluster, if it has. */
export async function joinedAs(stateDir: string): Promise<string | undefined> {
  return (await membershipOf(stateDir))?.name;
}

async function writeLogin(folder: string, { url, ca }: HostCredential): Promise<string> {
  if (ca !== undefined) await writeDurably(caPath(folder), ca);
  const full = ca === undefined ? url : withAuthority(url, folder);
  await writeDurably(natsUrlPath(folder), `${full}\n`);
  return full;
}

/** Another name or key would make the machines that are here somebody else's. */
async function refuseOtherOwner(stateDir: string, credential: HostCredential): Promise<void> {
  const name = await joinedAs(stateDir);
  const { clusterKey, cluster = clusterKey && new ClusterKey(clusterKey).id } = credential;
  const refuse = (owner: string): never => {
    throw new UsageError(
      `${stateDir} belongs to ${owner}: run "softmetal down --purge", or give another --state-dir`,
    );
  };
  if (runsNats(stateDir)) refuse('"softmetal up"');
  if (name !== undefined && name !== credential.name) refuse(`host ${name}`);
  const hasKeys = [join(stateDir, SECRETS_FILE), clusterKeyPath({ stateDir })].some(existsSync);
  const own = hasKeys ? (await Keyring.open({ stateDir })).clusterId : '';
  if (own !== '' && own !== (cluster ?? own)) refuse('another cluster');
}

/**
 * Stores a credential, unless NATS refuses it. If NATS cannot be reached, the credential is stored
 * untested.
 */
export async function storeCredential(stateDir: string, credential: HostCredential): Promise<void> {
  await refuseOtherOwner(stateDir, credential);
  const trial = await mkdtemp(join(tmpdir(), 'softmetal-'));
  try {
    const failure = await tryLogin(await writeLogin(trial, credential));
    if (failure?.refused) throw new Error(failure.message);
  } finally {
    await rm(trial, { recursive: true });
  }
  await writeRecord(memberPath(stateDir), Membership.parse(credential));
  const keyPath = clusterKeyPath({ stateDir });
  if (credential.clusterKey !== undefined && !existsSync(keyPath))
    await writeDurably(keyPath, `${credential.clusterKey}\n`);
  await writeLogin(stateDir, credential);
}

/** After a rotation, the host trusts only the cluster's new CA. The CA of an outside NATS stays. */
export async function followAuthority(stateDir: string, { secrets }: Keyring): Promise<void> {
  const trusted = await readIfPresent(caPath(stateDir));
  if (!secrets || trusted === undefined || trusted === secrets.ca) return;
  if (new X509Certificate(trusted).subject === new X509Certificate(secrets.ca).subject)
    await writeDurably(caPath(stateDir), secrets.ca);
}
