import { randomUUID } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { mkdir, open, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as z from 'zod';
import { hasCode, messageOf } from '@softmetal/errors';

/** Where a file's next text is written first. A process that ends meanwhile leaves this draft behind. */
export const draftOf = (path: string): string => `${path}.${randomUUID()}.tmp`;

/** Earlier releases left out the ".tmp" of a secret's draft. */
export const isDraftOf = (file: string, name: string): boolean =>
  name.startsWith(`${file}.`) && /\.[0-9a-f-]{36}(\.tmp)?$/.test(name);

/** Replaces a file, readable by its owner only. After a crash it holds all the old text or all the new. */
export async function writeDurably(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const draft = draftOf(path);
  try {
    await writeFile(draft, text, { mode: 0o600, flush: true });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  const folder = await open(dirname(path), 'r');
  await folder.sync().finally(() => folder.close());
}

/** The names in a folder. A folder that does not exist has none. */
export async function listIfPresent(folder: string): Promise<string[]> {
  try {
    return await readdir(folder);
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

export async function readIfPresent(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, 'utf8');
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}

/**
 * Returns undefined if there is no such file. A damaged file is an error, and is never treated as
 * absent.
 */
export async function readRecord<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const text = await readIfPresent(path);
  return text === undefined ? undefined : parseRecord(path, text, schema);
}

export function parseRecord<T>(path: string, text: string, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch (cause) {
    const problem = cause instanceof z.ZodError ? z.prettifyError(cause) : messageOf(cause);
    throw new Error(`${path} is damaged, or from a later release: ${problem}`, { cause });
  }
}

export function writeRecord(path: string, record: object): Promise<void> {
  return writeDurably(path, `${JSON.stringify(record)}\n`);
}

/** Returns a function that gives a file's content, if it exists. It parses again only after a change. */
export function cachedFile<T>(
  path: string,
  parse: (text: string, path: string) => T,
): () => T | undefined {
  let cached: { version: string; value: T } | undefined;
  return () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    const version = `${stats.ino} ${stats.ctimeMs} ${stats.size}`;
    if (cached?.version !== version)
      cached = { version, value: parse(readFileSync(path, 'utf8'), path) };
    return cached.value;
  };
}
