import { DEFAULT_NAMESPACE, keyOf } from '@softmetal/contracts';
import { isList, valueAt } from './document';
import type { Path } from './problem';

export interface ObjectReference {
  kind: 'Secret' | 'ConfigMap';
  namespace: string;
  name: string;
}

type Place = readonly [kind: ObjectReference['kind'], path: Path];

/**
 * The Secrets and ConfigMaps that reading a Fleet or Vino looks for, each once.
 * The resource need not be valid: what is not a reference is passed over.
 */
export function references(resource: unknown): ObjectReference[] {
  const textAt = (...path: Path) => {
    const value = valueAt(resource, path);
    return typeof value === 'string' && value !== '' ? value : undefined;
  };
  const home = textAt('metadata', 'namespace') ?? DEFAULT_NAMESPACE;
  const found = new Map<string, ObjectReference>();
  for (const [kind, path] of placesIn(resource)) {
    const name = textAt('spec', ...path, 'name');
    if (name === undefined) continue;
    const reference = { kind, namespace: textAt('spec', ...path, 'namespace') ?? home, name };
    found.set(`${kind} ${keyOf(reference)}`, reference);
  }
  return [...found.values()];
}

function* placesIn(resource: unknown): Generator<Place> {
  const indexesOf = (field: string) => {
    const list = valueAt(resource, ['spec', field]);
    return isList(list) ? list.keys() : [];
  };
  if (valueAt(resource, ['kind']) === 'Vino') {
    if (!valueAt(resource, ['spec', 'bmcCredentials'])) {
      yield ['Secret', ['configuration', 'redfishCredentialSecret']];
    }
    for (const index of indexesOf('nodes')) {
      yield ['ConfigMap', ['nodes', index, 'libvirtTemplate']];
      yield ['Secret', ['nodes', index, 'networkDataTemplate']];
    }
    return;
  }
  yield ['Secret', ['bmc', 'secretRef']];
  yield ['Secret', ['bmc', 'credentials', 'secretRef']];
  for (const index of indexesOf('machineSets')) {
    yield ['Secret', ['machineSets', index, 'networkDataTemplate']];
  }
}
