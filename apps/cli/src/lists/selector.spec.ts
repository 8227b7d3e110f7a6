import { hasLabels } from '@softmetal/planner';
import { parseSelector } from '@softmetal/command-line';

const labels = { role: 'worker', 'example.com/rack': 'r1', empty: '' };

test.each([
  ['', true],
  ['role=worker', true],
  ['role == worker', true],
  ['role=master', false],
  ['role!=master', true],
  ['absent!=x', true],
  ['empty=', true],
  ['role', true],
  ['!role', false],
  ['constructor', false],
  ['role in (master, worker),example.com/rack=r1', true],
  ['role in (master, worker),example.com/rack=r2', false],
  ['role notin (master,worker)', false],
])('"%s" selects: %s', (text, selected) => {
  expect(hasLabels(parseSelector(text), labels)).toBe(selected);
});

test.each(['=worker', 'role=a=b', 'role in worker', 'role in ()', 'role=a,'])(
  '"%s" is refused',
  (text) => expect(() => parseSelector(text)).toThrow('is none of KEY=VALUE'),
);
