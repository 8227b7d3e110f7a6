import type { Issue, Path } from './problem';

/** An issue for each entry whose key an earlier entry has. Entries without a key are skipped. */
export function* duplicates(
  entries: Iterable<readonly [key: string | number | undefined, path: Path]>,
  what: string,
  remedy: string,
): Generator<Issue> {
  const seen = new Set<string | number>();
  for (const [key, path] of entries) {
    if (key === undefined) continue;
    if (seen.has(key)) {
      yield { path, message: `${what} ${JSON.stringify(key)} appears twice; ${remedy}` };
    }
    seen.add(key);
  }
}

export function duplicateNames(
  items: readonly { name?: string }[],
  path: Path,
  what: string,
): Iterable<Issue> {
  const names = items.map(({ name }, index) => [name, [...path, index, 'name']] as const);
  return duplicates(names, what, 'give each its own name');
}
