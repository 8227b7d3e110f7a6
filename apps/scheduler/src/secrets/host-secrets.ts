/** Decides which secrets a host gets, and which names its certificate may have. */
import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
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

/** An address with a zone is none, because a certificate would name it without the zone. */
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

const ownNamesOf = memoize(({ report }: AssessedHost, placement: Placement | undefined) =>
  [report.host.name, report.bmc.address, ...machineAddressesOf(placement)].map(canonical),
);

/** For each name at which clients look for a BMC, the keys of the hosts that answer to it. */
const ownersOf = memoize((hosts: Snapshot['hosts'], placements: Snapshot['placements']) => {
  const owners = new Map<string, Set<string | undefined>>();
  for (const [name, host] of hosts) {
    for (const each of host.retired ? [] : ownNamesOf(host, placements.get(name)))
      if (!isLoopback(each))
        owners.set(each, (owners.get(each) ?? new Set()).add(host.report.keys?.publicKey));
  }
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
export const wantedSecrets = memoize(secretsFor);

function secretsFor(host: AssessedHost, snapshot: Snapshot): WantedSecrets | undefined {
  const { keys, bmc } = host.report;
  if (!keys || host.withoutSecrets !== undefined) return undefined;
  const { key, hosts, placements } = snapshot;
  const placement = placementOf(host.host.name, snapshot);
  const [owners, address] = [ownersOf(hosts, placements), canonical(bmc.address)];

  // Of two hosts that publish one address, only the one that already has it keeps it.
  const held = snapshot.policies.get(host.host.name)?.address;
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
