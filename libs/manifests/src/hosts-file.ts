import { Host, HostView } from '@softmetal/contracts';
import * as z from 'zod';
import { type Document, isList, isMapping, within } from './document';
import { readDocuments, type Source } from './files/read-documents';
import { checkHosts, wellFormedParts } from './host-rules';
import { Findings } from './problem';
import { validate } from './schema/validate';

const unread = (keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]));

/** Enough for what `get hosts -o json` prints of 10,000 hosts. */
const MAX_MIB = 128;

/** These two have room for what `get hosts -o yaml` adds. */
const WrittenHost = z.object({ ...unread(Object.keys(HostView.shape)), ...Host.shape });
const HostList = z.object({
  ...unread(['apiVersion', 'kind', 'metadata']),
  items: z.array(z.unknown()),
});

/** @throws ManifestError with every problem found */
export function readHostsFile(...sources: Source[]): Host[] {
  const findings = new Findings();
  const documents = sources.flatMap((source) => readDocuments(source, findings, MAX_MIB));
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

/** What is left is the output of Host's own fields. */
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
