import fc from 'fast-check';
import { formatCpuList, parseCpuList } from './cpu-list';

test.each([
  ['0-3,8,^2', [0, 1, 3, 8]],
  [' 4 , 0 - 1 7', [0, 1, 4, 7]],
  ['^1-2,0-3', [0, 3]],
  ['', []],
  ...['3-1', '-1', '1-', 'a', '0-4000000000'].map((text) => [text, undefined]),
])('%j is %j', (text, cpus) => expect(parseCpuList(text)).toEqual(cpus));

test('a formatted list parses to the same CPUs', () => {
  const property = fc.property(fc.uniqueArray(fc.nat(40)), (cpus) => {
    expect(parseCpuList(formatCpuList(cpus))).toEqual(cpus.toSorted((a, b) => a - b));
  });
  fc.assert(property, { seed: 1 });
});
