import { setTimeout as sleep } from 'node:timers/promises';
import { RequestError } from '@softmetal/contracts';
import { warn } from '../output/terminal';

export interface Change<T> {
  item: T;
  gone: boolean;
}

const MIN_PAUSE_MS = 250;
/** A watch takes at most a fifth of the scheduler's time, however long the list. */
const PAUSE_PER_FETCH = 4;

/** All items at first, and then those that have changed, come or gone. An outage is waited out. */
export async function* watch<T>(
  fetch: () => Promise<T[]>,
  nameOf: (item: T) => string,
  lookOf: (item: T) => string,
): AsyncIterable<Change<T>[]> {
  let seen = new Map<string, { item: T; look: string }>();
  let outage: string | undefined;
  while (!process.stdout.destroyed) {
    const startedAtMs = Date.now();
    try {
      const before = seen;
      seen = new Map((await fetch()).map((item) => [nameOf(item), { item, look: lookOf(item) }]));
      outage = undefined;
      const changed = [...seen].filter(([name, { look }]) => before.get(name)?.look !== look);
      const gone = [...before].filter(([name]) => !seen.has(name));
      const changes = [
        ...changed.map(([, { item }]) => ({ item, gone: false })),
        ...gone.map(([, { item }]) => ({ item, gone: true })),
      ];
      if (changes.length > 0) yield changes;
    } catch (error) {
      if (!(error instanceof RequestError) || error.code !== 'Unavailable') throw error;
      if (outage !== error.message) warn(`${error.message}; still watching`);
      outage = error.message;
    }
    const tookMs = outage === undefined ? Date.now() - startedAtMs : 0;
    await sleep(Math.max(MIN_PAUSE_MS, tookMs * PAUSE_PER_FETCH));
  }
}
