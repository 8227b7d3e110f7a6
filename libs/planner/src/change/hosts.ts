/** Only what a change newly forbids is refused: the same file must apply again after a host drifts. */
import type { FleetSpec } from '@softmetal/contracts';
import { same } from '../canonical';
import { impliedLabels, selectsHost, termsOf } from '../demand/selector';
import type { Refusal, Survivors } from './refusal';

export function* refuseHostSelector(
  previous: FleetSpec | undefined,
  next: FleetSpec,
  survivors: Survivors[],
): Generator<Refusal> {
  const oldTerms = termsOf(previous?.hostSelector);
  const added = termsOf(next.hostSelector).filter(
    (term) => !oldTerms.some((old) => same(old, term)),
  );
  const path = ['spec', 'hostSelector'];
  for (const { placement, host, samples } of survivors) {
    const name = placement.host;
    const where = `${samples[0].name} is on ${name}`;
    if (!host && added.some(({ key }) => !Object.hasOwn(impliedLabels(name), key))) {
      yield { path, message: `${where}, whose labels are unknown until it reports` };
    } else if (!selectsHost({ matchExpressions: added }, host ?? { name, labels: {} })) {
      yield { path, message: `${where}, which this would leave out; machines are never moved` };
    }
  }
}
