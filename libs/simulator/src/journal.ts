import { closeSync, ftruncateSync, openSync, renameSync, writeFileSync } from 'node:fs';
import * as z from 'zod';
import { format } from '@softmetal/contracts';
import { parseRecord, readIfPresent } from '@softmetal/state-folder';

/** A line without a value removes its key. */
const Line = z.object({ format, key: z.string(), value: z.unknown().optional() });

/** The file is written anew once three quarters of it are outdated, but not while it is small. */
const compactionBytesFor = (liveBytes: number): number => Math.max(4 * liveBytes, 2 ** 20);

const lineOf = (key: string, value: unknown): string =>
  `${JSON.stringify({ format: 1, key, value })}\n`;

/**
 * A map in one file, to which each change appends a line of JSON. A file for each of 20,000 machines
 * would cost too much. A change survives the end of the process, but a power cut can lose the last ones.
 */
export class Journal<T> {
  #descriptor: number;
  #bytes: number;
  #compactAtBytes: number;

  /** This writes nothing, so that BMCs come back even on a full disk. */
  private constructor(
    private readonly path: string,
    private readonly values: Map<string, T>,
    bytes: { all: number; live: number },
  ) {
    this.#descriptor = openSync(path, 'a', 0o600);
    ftruncateSync(this.#descriptor, bytes.all);
    this.#bytes = bytes.all;
    this.#compactAtBytes = compactionBytesFor(bytes.live);
  }

  static async open<T>(path: string, schema: z.ZodType<T>): Promise<Journal<T>> {
    // What follows the last line break is a write that was cut short.
    const lines = ((await readIfPresent(path)) ?? '').split('\n').slice(0, -1);
    const newest = new Map(lines.map((line) => [parseRecord(path, line, Line).key, line]));
    const Typed = Line.extend({ value: schema.optional() });
    const values = new Map<string, T>();
    let live = 0;
    for (const [key, line] of newest) {
      const { value } = parseRecord(path, line, Typed);
      if (value === undefined) continue;
      values.set(key, value);
      live += line.length;
    }
    const all = lines.reduce((sum, line) => sum + Buffer.byteLength(line) + 1, 0);
    return new Journal(path, values, { all, live });
  }

  get all(): ReadonlyMap<string, T> {
    return this.values;
  }

  /** If this throws, nothing has changed. */
  set(key: string, value: T | undefined): void {
    if (value === undefined && !this.values.has(key)) return;
    if (this.#bytes > this.#compactAtBytes) this.#compact();
    const line = lineOf(key, value);
    try {
      writeFileSync(this.#descriptor, line);
    } catch (error) {
      // A full disk may have taken a part of the line.
      ftruncateSync(this.#descriptor, this.#bytes);
      throw error;
    }
    this.#bytes += Buffer.byteLength(line);
    if (value === undefined) this.values.delete(key);
    else this.values.set(key, value);
  }

  close(): void {
    closeSync(this.#descriptor);
    this.#descriptor = -1;
  }

  #compact(): void {
    const text = [...this.values].map(([key, value]) => lineOf(key, value)).join('');
    writeFileSync(`${this.path}.tmp`, text, { mode: 0o600, flush: true });
    renameSync(`${this.path}.tmp`, this.path);
    this.close();
    this.#descriptor = openSync(this.path, 'a');
    this.#bytes = Buffer.byteLength(text);
    this.#compactAtBytes = compactionBytesFor(this.#bytes);
  }
}
