import { commandFirst } from './command-first';

test.each([
  ['get machines', 'get machines'],
  ['-n ci get machines', 'get machines -n ci'],
  ['--namespace=ci --state-dir /s get m', 'get m --namespace=ci --state-dir /s'],
  ['-n ci power -- a on', 'power -n ci -- a on'],
  ['get fleet/lab -o yaml', 'get fleet lab -o yaml'],
  ['describe machine/ci/lab-0', 'describe machine ci/lab-0'],
  ['power ci/lab-0 on', 'power ci/lab-0 on'],
  ['help export ironic', 'export ironic --help'],
  ['help', '--help'],
])('%s', (typed, meant) => {
  expect(commandFirst(typed.split(' '))).toEqual(meant.split(' '));
});
