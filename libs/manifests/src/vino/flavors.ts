import { keyOf } from '@softmetal/contracts';
import { type Document, within } from '../document';
import { readDocuments } from '../files/read-documents';
import { Findings, formatProblem, type Path } from '../problem';
import { findResource } from '../resources';
import { validate } from '../schema/validate';
import type { Conversion } from './conversion';
import { Flavor, type VinoNode } from './vino';

const MASTER: Flavor = { vcpus: 1, memory: 4, rootSize: 30 };
const OTHER: Flavor = { vcpus: 1, memory: 2, rootSize: 10 };

export function flavorOf(node: VinoNode, at: Path, conversion: Conversion): Flavor {
  const fallback = node.name === 'master' ? MASTER : OTHER;
  const reference = conversion.resolve(node.libvirtTemplate);
  if (!reference) return fallback;

  const fallBack = (cause: string) => {
    const { vcpus, memory, rootSize } = fallback;
    conversion.warn(
      [...at, 'libvirtTemplate'],
      `ConfigMap ${keyOf(reference)} ${cause}, so ${node.name} gets ${vcpus} vCPU, ${memory} GiB and ${rootSize} GB`,
    );
    return fallback;
  };
  const configMap = findResource(conversion.context, 'ConfigMap', reference);
  if (!configMap) return fallBack('is not in the files given');
  const entry = within(configMap, ['data', 'flavors.yaml']);
  if (typeof entry.value !== 'string') return fallBack('has no text under flavors.yaml');

  const inner = new Findings();
  const [file] = readDocuments({ name: 'flavors.yaml', content: entry.value }, inner);
  const flavor = file && within(file, ['flavors', node.name]);
  const isListed = flavor?.value !== undefined;
  const data = isListed ? validate(Flavor, flavor, inner, 'warn').data : undefined;
  passOn(inner, entry, conversion.context.findings);
  return isListed ? (data ?? fallback) : fallBack(`has no flavors.${node.name}`);
}

/** Problems in an embedded file are placed at the key that holds it. */
function passOn(inner: Findings, entry: Document, findings: Findings): void {
  for (const problem of inner.errors) findings.error(entry.locate([]), formatProblem(problem));
  for (const problem of inner.warnings) findings.warn(entry.locate([]), formatProblem(problem));
}
