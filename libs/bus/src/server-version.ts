import type { ServerInfo } from 'nats';

/** Releases that a cluster should avoid. docs/faults.md says more of each. */
const FLAWS = [
  {
    since: '0',
    fixedIn: '2.9.21',
    effect: "can let a stream's replicas differ after a change of leader",
  },
  {
    since: '2.10.23',
    fixedIn: '2.11.0',
    effect: 'can start a server that takes no part in JetStream until it is restarted',
  },
];

/** What an operator should know of this server, if anything. */
export function serverWarning(info?: Pick<ServerInfo, 'version' | 'cluster'>): string | undefined {
  if (!info?.cluster) return undefined;
  const { version } = info;
  const isAtLeast = (other: string) => version.localeCompare(other, 'en', { numeric: true }) >= 0;
  const flaw = FLAWS.find(({ since, fixedIn }) => isAtLeast(since) && !isAtLeast(fixedIn));
  return flaw && `NATS ${version} ${flaw.effect}: upgrade the cluster to ${flaw.fixedIn} or later`;
}
