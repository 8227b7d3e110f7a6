import { Host, HostView } from '@softmetal/contracts';
import { z } from 'zod';
import { duplicateNames, duplicates } from './duplicates';
import { readDocuments, type Source } from './files/read-documents';
import { Findings, type Issue, type Path } from './problem';
import { validate } from './schema/validate';

const unread = (keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]));

/** A hosts file, with room for what `get hosts -o yaml` adds. */
const HostList = z.object({
  ...unread(['apiVersion', 'kind', 'metadata']),
  items: z.array(z.object({ ...unread(Object.keys(HostView.shape)), ...Host.shape })),
});

/** @throws ManifestError with every problem found */
export function readHostsFile(source: Source): Host[] {
  const findings = new Findings();
  const [document, second] = readDocuments(source, findings);
  if (second)
    findings.error(second.locate([]), 'is a second document; list all hosts in the first');
  if (!document && findings.errors.length === 0) {
    findings.error({ file: source.name, field: '' }, 'is empty; list the hosts under "items"');
  }
  const items = document && validate(HostList, document, findings).data?.items;
  const hosts = (items ?? []).map((item) => Host.parse(item));
  if (document) {
    for (const { path, message } of checkHosts(hosts))
      findings.error(document.locate(path), message);
  }
  findings.conclude();
  return hosts;
}

function* checkHosts(hosts: Host[]): Generator<Issue> {
  yield* duplicateNames(hosts, ['items'], 'host');
  for (const [index, host] of hosts.entries()) yield* checkHost(host, ['items', index]);
}

function* checkHost({ cells, vfs }: Host, at: Path): Generator<Issue> {
  const ids = cells.map(({ id }, cell) => [id, [...at, 'cells', cell, 'id']] as const);
  yield* duplicates(ids, 'cell', 'give each cell its own ID');

  const cpus = cells.flatMap(({ cores }, cell) =>
    cores.flatMap((threads, core) =>
      threads.map((cpu, thread) => [cpu, [...at, 'cells', cell, 'cores', core, thread]] as const),
    ),
  );
  yield* duplicates(cpus, 'CPU', 'a thread belongs to one core of one cell');

  const addresses = vfs.map(({ address }, vf) => [address, [...at, 'vfs', vf, 'address']] as const);
  yield* duplicates(addresses, 'VF', 'list each once');

  for (const [vf, { cell }] of vfs.entries()) {
    if (cell === undefined || cells.some(({ id }) => id === cell)) continue;
    const message = `the host has no cell ${cell}; name one of its cells, or leave this out`;
    yield { path: [...at, 'vfs', vf, 'cell'], message };
  }
}
