/** Decides which secrets a host gets, and which names its certificate may have. */
import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import ipaddr from 'ipaddr.js';
import type { HostKeys, HostSecrets, Placement } from '@softmetal/contracts';
import {
  authorityCertificate,
  type ClusterKey,
  credentialsDigest,
  issueServerCertificate,
} from '@softmetal/credentials';
import { memoize } from '../memoize';
import type { AssessedHost } from '../state/hosts';
import { placementOf, type Snapshot } from '../state/snapshot';

/** The limit is for the names that a host asks for. Its machines' addresses come on top. */
const MAX_NAMES = 256;

/** An IPv6 address with a zone does not count, because a certificate would name it without the zone. */
const isAddress = (name: string): boolean =>
  isIP(name) !== 0 && !name.includes('%') && ipaddr.isValid(name);

export const canonical = (name: string): string =>
  isAddress(name) ? ipaddr.process(name).toString() : name.toLowerCase();

/** Leaves out wildcards, and the name by which our own clients know a first-release gateway. */
const isPlainName = (name: string): boolean =>
  isAddress(name) || (/^[\w-]+(\.[\w-]+)*$/.test(name) && !name.endsWith('.invalid'));

export const isLoopback = (name: string): boolean =>
  isAddress(name) ? ipaddr.process(name).range() === 'loopback' : name === 'localhost';

const machineAddressesOf = (placement: Placement | undefined): string[] =>
  (placement?.fleets ?? [])
    .filter(({ bmcNetwork }) => bmcNetwork !== undefined)
    .flatMap(({ machines }) => machines.flatMap(({ bmcAddress }) => bmcAddress ?? []))
    .filter(isAddress);

/**
 * A host's key, and the names at which clients look for its BMCs. The object is reused for as long as
 * both stay the same.
 */
interface Claim {
  publicKey: string | undefined;
  names: string[];
}

/** By the host's name. */
const claims = new Map<string, Claim>();

const claimOf = memoize(({ report, retired }: AssessedHost, placement: Placement | undefined) => {
  const { host, bmc, keys } = report;
  const names = retired ? [] : [host.name, bmc.address, ...machineAddressesOf(placement)];
  const claim: Claim = {
    publicKey: keys?.publicKey,
    names: names.map(canonical).filter((name) => !isLoopback(name)),
  };
  const before = claims.get(host.name);
  if (before && isDeepStrictEqual(before, claim)) return before;
  claims.set(host.name, claim);
  return claim;
});

type Owners = ReadonlyMap<string, Set<Claim['publicKey']>>;
let last: { claims: Claim[]; owners: Owners } = { claims: [], owners: new Map() };

/** For each name, the keys of the hosts that answer to it. The map is reused until a claim changes. */
const ownersOf = memoize((hosts: Snapshot['hosts'], placements: Snapshot['placements']): Owners => {
  const all = [...hosts].map(([name, host]) => claimOf(host, placements.get(name)));
  if (all.length === last.claims.length && all.every((claim, i) => claim === last.claims[i]))
    return last.owners;
  const owners = new Map<string, Set<Claim['publicKey']>>();
  for (const { names, publicKey } of all)
    for (const name of names) owners.set(name, (owners.get(name) ?? new Set()).add(publicKey));
  last = { claims: all, owners };
  return owners;
});

const askedNamesOf = memoize(({ names }: HostKeys) =>
  [...new Set(names.slice(0, MAX_NAMES).map(canonical))].filter(isPlainName),
);

const machinesDigestOf = memoize((placement: Placement) => {
  const fleets = placement.fleets.map(({ credentials, machines }) => [
    credentialsDigest(credentials),
    machines.map(({ uuid }) => uuid),
  ]);
  return createHash('sha256').update(JSON.stringify(fleets)).digest('base64url');
});

const REUSE_MS = 10_000;
let lastIssued: { for: string; untilMs: number; tls: Promise<HostSecrets['tls']> } | undefined;

/** The simulated hosts of one process have one key and the same names, so they can share a certificate. */
function certificateFor(key: ClusterKey, hostKey: string, names: string[], lifetimeMs: number) {
  const wanted = JSON.stringify([key.newest.id, hostKey, names, lifetimeMs]);
  if (lastIssued?.for !== wanted || Date.now() >= lastIssued.untilMs) {
    const untilMs = Date.now() + Math.min(REUSE_MS, lifetimeMs / 100);
    lastIssued = { for: wanted, untilMs, tls: issueServerCertificate(key, names, lifetimeMs) };
  }
  return lastIssued.tls;
}

export interface WantedSecrets {
  revision: string;
  make(lifetimeMs: number): Promise<HostSecrets>;
}

/** Returns undefined for a host that may not be sent secrets now. */
export function wantedSecrets(host: AssessedHost, snapshot: Snapshot): WantedSecrets | undefined {
  const { key, hosts, placements, policies } = snapshot;
  const { name } = host.host;
  const owners = ownersOf(hosts, placements);
  return secretsFor(host, placementOf(name, snapshot), key, owners, policies.get(name)?.address);
}

const secretsFor = memoize(computeSecrets);

function computeSecrets(
  host: AssessedHost,
  placement: Placement | undefined,
  key: ClusterKey,
  owners: Owners,
  held: string | undefined,
): WantedSecrets | undefined {
  const { keys, bmc } = host.report;
  if (!keys || host.withoutSecrets !== undefined) return undefined;
  const address = canonical(bmc.address);

  // Of two hosts that publish one address, only the one that already has it keeps it.
  const isIncumbent = (name: string): boolean => name === address && name === held;
  const isOthers = (name: string): boolean =>
    [...(owners.get(name) ?? [])].some((owner) => owner !== keys.publicKey) && !isIncumbent(name);
  const asked = askedNamesOf(keys);
  const withheld = asked.filter(isOthers);
  const allowed = asked.filter((name) => !withheld.includes(name));
  const names = [...new Set(['localhost', ...allowed, ...machineAddressesOf(placement)])];

  const inputs = [key.newest.id, keys.publicKey, names, placement && machinesDigestOf(placement)];
  const revision = createHash('sha256').update(JSON.stringify(inputs)).digest('base64url');
  const make = async (lifetimeMs: number): Promise<HostSecrets> => ({
    cluster: key.id,
    generation: placement?.generation ?? 0,
    receipt: {
      revision,
      keyVersion: key.version,
      renewAt: new Date(Date.now() + lifetimeMs / 2).toISOString(),
    },
    ca: await authorityCertificate(key),
    tls: await certificateFor(key, keys.publicKey, names, lifetimeMs),
    withheld,
    machines: Object.fromEntries(
      (placement?.fleets ?? []).flatMap(({ credentials, machines }) =>
        machines.map(({ uuid }) => [uuid, key.secretsFor(uuid, credentials)]),
      ),
    ),
  });
  return { revision, make };
}
