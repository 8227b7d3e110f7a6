import { type Document, isMapping } from './document';
import type { Findings } from './problem';

/** The resource, put in the namespace that the user gave beside the files. */
export function inNamespace(resource: Document, namespace: string, findings: Findings): Document {
  const { value } = resource;
  if (!isMapping(value) || !isMapping(value.metadata) || value.kind === undefined) return resource;
  const written = value.metadata.namespace ?? namespace;
  if (written !== namespace) {
    findings.error(
      resource.locate(['metadata', 'namespace']),
      `is ${JSON.stringify(written)}, but --namespace is ${JSON.stringify(namespace)}; remove one`,
    );
    return resource;
  }
  return { ...resource, value: { ...value, metadata: { ...value.metadata, namespace } } };
}
