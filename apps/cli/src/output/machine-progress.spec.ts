import { stripVTControlCharacters } from 'node:util';
import { frame } from './machine-progress';

const machine = (index, phase, message = undefined) => ({
  uuid: `u${index}`,
  name: `lab-${index}`,
  host: 'hv1',
  phase,
  message,
});
const lines = (machines, size) => stripVTControlCharacters(frame(machines, 2000, size)).split('\n');

test('each machine has a line, cut to the width and free of control characters', () => {
  const machines = [
    machine(0, 'Ready'),
    machine(10, 'Failed', 'no\nroom on the disk'),
    machine(2, 'Testing'),
  ];
  expect(lines(machines, { columns: 33, rows: 24 })).toEqual([
    '  ✓ lab-0   hv1  Ready',
    '  ✗ lab-10  hv1  Failed: no room',
    '  ⠋ lab-2   hv1  Testing',
    '  1 of 3 Ready, 2 s',
  ]);
});

test('a short terminal shows those that are not Ready', () => {
  const machines = [machine(0, 'Ready'), machine(1, 'Ready'), machine(2, 'Placed')];
  expect(lines(machines, { columns: 80, rows: 4 })).toEqual([
    '  ⠋ lab-2  hv1  Placed',
    '  2 of 3 Ready, 2 s (2 not shown)',
  ]);
});
