/** Reads a hosts file, and checks the rules that span its fields. */
import * as z from 'zod';
import { Cell, Host, HostView, VirtualFunction } from '@softmetal/contracts';
import { type Document, isList, isMapping, valueAt, within } from './document';
import { readGenerated, type Source } from './files/read-documents';
import { duplicateNames, duplicates, Findings, type Issue, type Path } from './problem';
import { itemsAt, wellFormed } from './schema/fields';
import { validate } from './schema/validate';

const unread = (keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]));

/** These two schemas also accept the fields that `get hosts -o yaml` adds. */
const WrittenHost = z.object({ ...unread(Object.keys(HostView.shape)), ...Host.shape });
const HostList = z.object({
  ...unread(['apiVersion', 'kind', 'metadata']),
  items: z.array(z.unknown()),
});

/** @throws ManifestError with every problem found */
export function readHostsFile(...sources: Source[]): Host[] {
  const findings = new Findings();
  const documents = sources.flatMap((source) => readGenerated(source, findings));
  if (documents.length === 0 && findings.errors.length === 0) {
    const file = sources.map(({ name }) => name).join(', ');
    findings.error({ file, field: '' }, 'is empty; list the hosts under "items"');
  }
  const entries = documents.flatMap((document) => hostsIn(document, findings));
  const compiled = z.compile(WrittenHost);
  const hosts = entries.map((entry) => validate(compiled, entry, findings).data);
  const parts = entries.map(({ value }, index) => hosts[index] ?? wellFormedParts(value));
  for (const { path, message } of checkHosts(parts)) {
    const [index, ...inHost] = path;
    const entry = entries[Number(index)];
    if (entry) findings.error(entry.locate(inHost), message);
  }
  findings.conclude();
  return hosts.flatMap((host) => (host ? [withoutUnread(host)] : []));
}

/** Removes the fields that `get hosts -o yaml` adds. */
const withoutUnread = (host: Host) =>
  Object.fromEntries(Object.entries(host).filter(([key]) => key in Host.shape)) as Host;

export const looksLikeHost = (value: unknown): boolean => isMapping(value) && 'cells' in value;

/** A document is one host, a list of them, or that list under `items`. */
function hostsIn(document: Document, findings: Findings): Document[] {
  if (looksLikeHost(document.value)) return [document];
  const isBare = isList(document.value);
  if (!isBare) validate(HostList, document, findings);
  const list = isBare ? document : within(document, ['items']);
  return isList(list.value) ? list.value.map((_, index) => within(list, [index])) : [];
}

interface HostParts {
  name?: string;
  cells: Partial<Cell>[];
  vfs: Partial<VirtualFunction>[];
}

/** A malformed host is checked too, so that one run reports everything. */
function wellFormedParts(host: unknown): HostParts {
  return {
    name: Host.shape.name.safeParse(valueAt(host, ['name'])).data,
    cells: itemsAt(host, 'cells').map((cell) => wellFormed(Cell, cell)),
    vfs: itemsAt(host, 'vfs').map((vf) => wellFormed(VirtualFunction, vf)),
  };
}

function* checkHosts(hosts: HostParts[]): Generator<Issue> {
  yield* duplicateNames(hosts, [], 'host');
  for (const [index, host] of hosts.entries()) yield* checkHost(host, [index]);
}

function* checkHost({ cells, vfs }: HostParts, at: Path): Generator<Issue> {
  const ids = cells.map(({ id }, cell) => [id, [...at, 'cells', cell, 'id']] as const);
  yield* duplicates(ids, 'cell', 'give each cell its own ID');

  if (repeatsCpu(cells)) {
    const cpus = cells.flatMap(({ cores = [] }, cell) =>
      cores.flatMap((threads, core) =>
        threads.map((cpu, thread) => [cpu, [...at, 'cells', cell, 'cores', core, thread]] as const),
      ),
    );
    yield* duplicates(cpus, 'CPU', 'a thread belongs to one core of one cell');
  }

  const addresses = vfs.map(({ address }, vf) => [address, [...at, 'vfs', vf, 'address']] as const);
  yield* duplicates(addresses, 'VF', 'list each once');

  for (const [vf, { cell }] of vfs.entries()) {
    if (cell === undefined || cells.some(({ id }) => id === cell || id === undefined)) continue;
    const message = `the host has no cell ${cell}; name one of its cells, or leave this out`;
    yield { path: [...at, 'vfs', vf, 'cell'], message };
  }
}

/**
 * A quick check for a repeated CPU. Most of a file is CPUs, and building a path for each would be
 * slow.
 */
function repeatsCpu(cells: HostParts['cells']): boolean {
  const seen = new Set<number>();
  const isRepeated = (cpu: number) => seen.size === seen.add(cpu).size;
  return cells.some(({ cores = [] }) => cores.some((threads) => threads.some(isRepeated)));
}
