import type { ServerInfo } from 'nats';

/** Before this release, a rejected write and a change of leader can leave replicas different. */
const SOUND_IN_A_CLUSTER = '2.9.21';

/** What an operator should know of this server, if anything. */
export function serverWarning(info?: Pick<ServerInfo, 'version' | 'cluster'>): string | undefined {
  if (!info?.cluster) return undefined;
  if (info.version.localeCompare(SOUND_IN_A_CLUSTER, 'en', { numeric: true }) >= 0)
    return undefined;
  return (
    `NATS ${info.version} can let a stream's replicas differ after a change of leader: ` +
    `upgrade the cluster to ${SOUND_IN_A_CLUSTER} or later`
  );
}
