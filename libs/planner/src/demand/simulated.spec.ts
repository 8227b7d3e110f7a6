import { avoidsSimulated } from './selector';

const LABEL = 'softmetal.dev/simulated';
const real = { name: 'hv1', labels: { rack: 'r0' } };
const simulated = { name: 'sim-0', labels: { rack: 'r0', [LABEL]: 'true' } };

test.each([
  ['no selector, with only simulated hosts', undefined, undefined, [simulated], false],
  ['no selector', undefined, undefined, [real, simulated], true],
  [
    'a selector that only happens to match',
    { matchLabels: { rack: 'r0' } },
    undefined,
    [real, simulated],
    true,
  ],
  ['the label', { matchLabels: { [LABEL]: 'true' } }, undefined, [real, simulated], false],
  [
    'an expression',
    { matchExpressions: [{ key: LABEL, operator: 'NotIn', values: ['false'] }] },
    undefined,
    [real, simulated],
    false,
  ],
  ["the host's name", undefined, 'sim-0', [real, simulated], false],
  ['an address that no host has', undefined, '10.9.9.9', [real, simulated], true],
])('whether a set with %s avoids a simulated host', (_, selector, named, hosts, isAvoided) => {
  const avoids = avoidsSimulated(selector, named, hosts);
  expect([avoids(simulated), avoids(real)]).toEqual([isAvoided, false]);
});
