/** Labels follow Kubernetes' syntax, since they end up on its objects or select by its labels. */
import { type LabelSelector, scalars } from '@softmetal/contracts';
import type { Issue, Path } from '../problem';

const NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const NAME_RULE = 'up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

export function* checkLabelKey(key: string, path: Path): Generator<Issue> {
  const slash = key.indexOf('/');
  const hasValidPrefix = slash < 0 || scalars.dnsName.safeParse(key.slice(0, slash)).success;
  if (hasValidPrefix && NAME.test(key.slice(slash + 1))) return;
  const remedy = `use ${NAME_RULE}, after an optional prefix such as example.com/`;
  yield { path, message: `${JSON.stringify(key)} is not a label key; ${remedy}` };
}

function* checkLabelValue(value: string, path: Path): Generator<Issue> {
  if (value === '' || NAME.test(value)) return;
  yield { path, message: `${JSON.stringify(value)} is not a label value; use ${NAME_RULE}` };
}

export function* checkLabels(
  labels: Record<string, string> | undefined,
  at: Path,
): Generator<Issue> {
  for (const [key, value] of Object.entries(labels ?? {})) {
    yield* checkLabelKey(key, [...at, key]);
    yield* checkLabelValue(value, [...at, key]);
  }
}

export function* checkSelector(selector: LabelSelector | undefined, at: Path): Generator<Issue> {
  yield* checkLabels(selector?.matchLabels, [...at, 'matchLabels']);
  for (const [index, { key, operator, values = [] }] of (
    selector?.matchExpressions ?? []
  ).entries()) {
    const expression = [...at, 'matchExpressions', index];
    const path = [...expression, 'values'];
    yield* checkLabelKey(key, [...expression, 'key']);
    for (const [item, value] of values.entries()) yield* checkLabelValue(value, [...path, item]);
    const compares = operator === 'In' || operator === 'NotIn';
    if (compares && values.length === 0) {
      yield { path, message: `is required with ${operator}; list at least one value` };
    } else if (!compares && values.length > 0) {
      yield { path, message: `does not apply to ${operator}; remove it, or use In or NotIn` };
    }
  }
}
