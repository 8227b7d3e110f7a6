import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { WatchChange, Watched } from '@softmetal/contracts';

export interface Entry extends WatchChange {
  kind: keyof Watched;
  sequence: number;
}

/** After this many removals the log forgets them, and every client starts again with a reset. */
const MAX_REMOVALS = 50_000;

/** The newest state of each object, with the number of its last change. Removed ones are remembered too. */
export class ChangeLog {
  sequence = 0;

  /** In the order of their numbers. */
  readonly #entries = new Map<string, Entry>();
  #epoch = randomUUID();
  #removals = 0;

  idOf(sequence: number): string {
    return `${this.#epoch}:${sequence}`;
  }

  /** Returns undefined for an ID that cannot be resumed from, such as another process's. */
  sequenceOf(id: string): number | undefined {
    const sequence = Number(id.split(':')[1]);
    return id === this.idOf(sequence) && sequence <= this.sequence ? sequence : undefined;
  }

  after(sequence: number): Entry[] {
    return [...this.#entries.values()].filter((entry) => entry.sequence > sequence);
  }

  /** Replaces all objects of a kind with `items`, or only the objects that `isListed` picks. */
  replace<Kind extends keyof Watched>(
    kind: Kind,
    items: [key: string, object: Watched[Kind]][],
    isListed: (object: Watched[Kind]) => boolean = () => true,
  ): void {
    const keys = new Set(items.map(([key]) => key));
    const gone = this.after(0).filter(
      // The entry's kind says what its object is.
      ({ kind: its, key, object }) =>
        its === kind && object && !keys.has(key) && isListed(object as Watched[Kind]),
    );
    for (const { key } of gone) this.#set({ kind, key });
    for (const [key, object] of items) this.#set({ kind, key, object });
    if ((this.#removals += gone.length) <= MAX_REMOVALS) return;
    for (const [id, { object }] of this.#entries) if (!object) this.#entries.delete(id);
    [this.#epoch, this.#removals] = [randomUUID(), 0];
  }

  #set(change: Omit<Entry, 'sequence'>): void {
    const id = `${change.kind} ${change.key}`;
    if (isDeepStrictEqual(this.#entries.get(id)?.object, change.object)) return;
    this.#entries.delete(id);
    this.#entries.set(id, { ...change, sequence: ++this.sequence });
  }
}
