import { table } from './table';

const figure = { work: 'w', unit: 'ms', samples: [30, 10, 20] };
const peer = (...samples) => ({ name: 'peer', samples });

test.each([
  [{}, '| w | 20 ms | 10–30 |  |  |  |'],
  [{ target: { of: 'value', atMost: 20 } }, '|  |  | ≤ 20 ms: met |'],
  [{ baseline: peer(4, 6), target: { of: 'ratio', atLeast: 4 } }, '| peer: 5 ms | 4 | ≥ 4: met |'],
  [{ baseline: peer(4, 6), target: { of: 'ratio', atMost: 3 } }, '| 4 | ≤ 3: **missed** |'],
  [
    { baseline: peer(), target: { of: 'ratio', atMost: 3 } },
    '| peer: not run |  | ≤ 3: not judged |',
  ],
])('%j', (more, expected) => {
  expect(table([{ ...figure, ...more }])).toContain(expected);
});
