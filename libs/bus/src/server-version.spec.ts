import { serverWarning } from './server-version';

test.each([
  ['2.9.10', 'east', true],
  ['2.9.3', 'east', true],
  ['2.9.20', 'east', true],
  ['2.9.21', 'east', false],
  ['2.10.0', 'east', false],
  ['2.10.22', 'east', false],
  ['2.10.23', 'east', true],
  ['2.10.29', 'east', true],
  ['2.10.29', undefined, false],
  ['2.12.1', 'east', false],
  ['2.11.0-RC.1', 'east', false],
  ['2.9.10', undefined, false],
])('NATS %s in cluster %s: a warning is %s', (version, cluster, warns) => {
  expect(serverWarning({ version, cluster }) !== undefined).toBe(warns);
});
