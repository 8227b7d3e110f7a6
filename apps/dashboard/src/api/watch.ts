import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { HEARTBEAT_INTERVAL_MS } from '@softmetal/contracts';
import { type Caller, textFor } from '../access';
import type { Mirror } from './mirror';

/**
 * Sends server-sent events until the client goes. Each client has only a cursor, so a slow one costs no
 * memory and holds nobody up: it gets an object's newest state, and not every state in between.
 */
export async function streamChanges(
  mirror: Mirror,
  { caller, since }: { caller: Caller; since: string },
  response: ServerResponse,
): Promise<void> {
  const { log } = mirror;
  const closed = new AbortController();
  const { signal } = closed;
  response.once('close', () => closed.abort());
  response.writeHead(200, {
    'content-type': 'text/event-stream',
    'cache-control': 'no-store',
    // Otherwise nginx, as an Ingress, would hold the events back.
    'x-accel-buffering': 'no',
  });
  response.flushHeaders();
  const write = async (event: string, id: string, data: unknown): Promise<void> => {
    const text = `event: ${event}\nid: ${id}\ndata: ${textFor(caller, data)}\n\n`;
    if (!response.write(text)) await once(response, 'drain', { signal });
  };
  const heartbeat = setInterval(() => {
    if (!response.writableNeedDrain) response.write(':\n\n');
  }, HEARTBEAT_INTERVAL_MS);
  const stopFollowing = mirror.follow();

  try {
    for (let cursor = since, isSynced = false; ;) {
      const [resumed, newest] = [log.sequenceOf(cursor), log.idOf(log.sequence)];
      const changes = log
        .after(resumed ?? 0)
        .map((entry) => ({ ...entry, id: log.idOf(entry.sequence) }));
      const { isCurrent } = mirror;
      if (resumed === undefined) await write('reset', log.idOf(0), {});
      for (const { kind, id, key, object } of changes) await write(kind, id, { key, object });
      cursor = newest;
      if (isCurrent && (!isSynced || resumed === undefined)) await write('synced', cursor, {});
      isSynced = isCurrent;
      if (cursor === log.idOf(log.sequence) && isSynced === mirror.isCurrent)
        await once(mirror, 'changed', { signal });
    }
  } catch {
    response.destroy();
  } finally {
    clearInterval(heartbeat);
    stopFollowing();
  }
}
