import fc from 'fast-check';

const BATCH = 2000;

/** An endless series of choices, which the seed fixes. */
export function createRandom(seed) {
  let draws = [];
  function below(limit) {
    if (draws.length === 0) {
      draws = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: BATCH });
      [seed] = draws;
    }
    return draws.pop() % limit;
  }
  return { below, pick: (items) => items[below(items.length)] };
}
