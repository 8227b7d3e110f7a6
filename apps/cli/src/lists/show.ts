import type { Client } from '@softmetal/client';
import { displayName, MAX_NAMES_IN_REQUEST, RequestError } from '@softmetal/contracts';
import { Changes, isUnavailable } from '../client/deadline';
import { warnOfUnplaced } from '../output/changes';
import { type DataFormat, isDataFormat, printData } from '../output/format';
import { type Column, growingTable, table } from '../output/table';
import { exitWithReader, print, progress, warn } from '../output/terminal';
import type { List, Listing, Query } from './listings';

export interface ListFlags extends Query {
  output?: 'wide' | 'name' | DataFormat;
  headers: boolean;
}

async function fetchNamed<T>(
  client: Client,
  listing: Listing<T>,
  names: string[],
  query: Query,
): Promise<List<T>> {
  const isFew = names.length > 0 && names.length <= MAX_NAMES_IN_REQUEST;
  const list = await listing.fetch(client, query, isFew ? names : undefined);
  if (names.length === 0) return list;
  return {
    ...list,
    items: list.items.filter((item) => names.includes(listing.nameOf(item))),
    unplaced: list.unplaced?.filter((machine) => names.includes(displayName(machine))),
  };
}

/** As with kubectl, one name gives that object, and anything else a list. */
export async function showList<T extends object>(
  client: Client,
  listing: Listing<T>,
  words: string[],
  flags: ListFlags,
): Promise<void> {
  const { kind, columns, nameOf } = listing;
  const { output, headers } = flags;
  const names = words.map((word) => listing.canonicalName(word, flags));
  const list = await fetchNamed(client, listing, names, flags);
  const { items, unplaced = [], problem } = list;
  const missing = names.find((name) => !items.some((item) => nameOf(item) === name));
  if (missing !== undefined) {
    const waiting = unplaced.find((machine) => displayName(machine) === missing);
    const message = waiting
      ? `${missing} is not placed: ${waiting.message}`
      : `there is no ${kind} ${missing}`;
    throw new RequestError('NotFound', message);
  }

  if (isDataFormat(output)) {
    printData((names.length === 1 ? items[0] : undefined) ?? list, output);
  } else if (items.length === 0) {
    progress(`There are no ${flags.selector ? 'such ' : ''}${kind}s.`);
  } else if (output === 'name') {
    print(items.map(nameOf).join('\n'));
  } else {
    print(table(items, columns, { wide: output === 'wide', headers }));
  }
  warnOfUnplaced(unplaced);
  if (problem !== undefined) throw new Error(problem);
}

/**
 * Prints each item as it changes. One that has left the list is printed once more, with the phase
 * Gone or with `gone: true`.
 */
export async function showChanges<T extends object>(
  client: Client,
  listing: Listing<T>,
  words: string[],
  flags: ListFlags,
): Promise<void> {
  const { output, headers } = flags;
  const { nameOf } = listing;
  const names = words.map((word) => listing.canonicalName(word, flags));
  const columns = listing.columns
    .filter(({ wide }) => output === 'wide' || !wide)
    .map(({ title, value }): Column<Change<T>> => ({
      title,
      value: ({ item, gone }) => (gone && title === 'PHASE' ? 'Gone' : value(item)),
    }));
  const rows = growingTable(columns, { headers });
  const show = (changes: Change<T>[]): void => {
    if (output === 'name') return print(changes.map(({ item }) => nameOf(item)).join('\n'));
    if (!isDataFormat(output)) return print(rows(changes));
    for (const { item, gone } of changes) {
      if (output === 'yaml') print('---');
      printData(gone ? { ...item, gone } : item, output);
    }
  };
  const isTable = output === undefined || output === 'wide';
  const renderingOf = (item: T): string =>
    JSON.stringify(isTable ? columns.map(({ value }) => value({ item, gone: false })) : item);

  const fetch = async (): Promise<T[]> => (await fetchNamed(client, listing, names, flags)).items;
  exitWithReader();
  for await (const changes of watch(new Changes(client), fetch, nameOf, renderingOf)) show(changes);
}

export interface Change<T> {
  item: T;
  gone: boolean;
}

/**
 * Yields all items at first, and then those that have changed, come or gone. It continues through
 * an outage.
 */
async function* watch<T>(
  wakeUps: Changes,
  fetch: () => Promise<T[]>,
  nameOf: (item: T) => string,
  renderingOf: (item: T) => string,
): AsyncIterable<Change<T>[]> {
  let seen = new Map<string, { item: T; rendering: string }>();
  let outage: string | undefined;
  for (;;) {
    try {
      const before = seen;
      seen = new Map(
        (await fetch()).map((item) => [nameOf(item), { item, rendering: renderingOf(item) }]),
      );
      outage = undefined;
      const changed = [...seen].filter(
        ([name, { rendering }]) => before.get(name)?.rendering !== rendering,
      );
      const gone = [...before].filter(([name]) => !seen.has(name));
      const changes = [
        ...changed.map(([, { item }]) => ({ item, gone: false })),
        ...gone.map(([, { item }]) => ({ item, gone: true })),
      ];
      if (changes.length > 0) yield changes;
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      if (outage !== error.message) warn(`${error.message}; still watching`);
      outage = error.message;
    }
    await wakeUps.next(outage === undefined ? undefined : 1000);
  }
}
