import { Cell, Host, HostView, VirtualFunction } from '@softmetal/contracts';
import * as z from 'zod';
import { type Document, isList, isMapping, valueAt, within } from './document';
import { duplicateNames, duplicates } from './duplicates';
import { readDocuments, type Source } from './files/read-documents';
import { Findings, type Issue, type Path } from './problem';
import { validate } from './schema/validate';
import { itemsAt, wellFormed } from './schema/well-formed';

const unread = (keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]));

/** These two have room for what `get hosts -o yaml` adds. */
const WrittenHost = z.object({ ...unread(Object.keys(HostView.shape)), ...Host.shape });
const HostList = z.object({
  ...unread(['apiVersion', 'kind', 'metadata']),
  items: z.array(z.unknown()),
});

/** @throws ManifestError with every problem found */
export function readHostsFile(...sources: Source[]): Host[] {
  const findings = new Findings();
  const documents = sources.flatMap((source) => readDocuments(source, findings));
  if (documents.length === 0 && findings.errors.length === 0) {
    const file = sources.map(({ name }) => name).join(', ');
    findings.error({ file, field: '' }, 'is empty; list the hosts under "items"');
  }
  const entries = documents.flatMap((document) => hostsIn(document, findings));
  const hosts = entries.map((entry) => validate(WrittenHost, entry, findings).data);
  for (const { path, message } of checkHosts(entries.map(({ value }) => value))) {
    const [index, ...inHost] = path;
    const entry = entries[Number(index)];
    if (entry) findings.error(entry.locate(inHost), message);
  }
  findings.conclude();
  return hosts.map((host) => Host.parse(host));
}

export const looksLikeHost = (value: unknown): boolean => isMapping(value) && 'cells' in value;

/** A document is one host, a list of them, or that list under `items`. */
function hostsIn(document: Document, findings: Findings): Document[] {
  if (looksLikeHost(document.value)) return [document];
  const isBare = isList(document.value);
  if (!isBare) validate(HostList, document, findings);
  const list = isBare ? document : within(document, ['items']);
  return isList(list.value) ? list.value.map((_, index) => within(list, [index])) : [];
}

/** It looks at whatever is well formed, so that one run reports everything. */
function* checkHosts(hosts: unknown[]): Generator<Issue> {
  const names = hosts.map((host) => ({
    name: Host.shape.name.safeParse(valueAt(host, ['name'])).data,
  }));
  yield* duplicateNames(names, [], 'host');
  for (const [index, host] of hosts.entries()) yield* checkHost(host, [index]);
}

function* checkHost(host: unknown, at: Path): Generator<Issue> {
  const cells = itemsAt(host, 'cells').map((cell) => wellFormed(Cell, cell));
  const vfs = itemsAt(host, 'vfs').map((vf) => wellFormed(VirtualFunction, vf));

  const ids = cells.map(({ id }, cell) => [id, [...at, 'cells', cell, 'id']] as const);
  yield* duplicates(ids, 'cell', 'give each cell its own ID');

  const cpus = cells.flatMap(({ cores = [] }, cell) =>
    cores.flatMap((threads, core) =>
      threads.map((cpu, thread) => [cpu, [...at, 'cells', cell, 'cores', core, thread]] as const),
    ),
  );
  yield* duplicates(cpus, 'CPU', 'a thread belongs to one core of one cell');

  const addresses = vfs.map(({ address }, vf) => [address, [...at, 'vfs', vf, 'address']] as const);
  yield* duplicates(addresses, 'VF', 'list each once');

  for (const [vf, { cell }] of vfs.entries()) {
    if (cell === undefined || cells.some(({ id }) => id === cell || id === undefined)) continue;
    const message = `the host has no cell ${cell}; name one of its cells, or leave this out`;
    yield { path: [...at, 'vfs', vf, 'cell'], message };
  }
}
