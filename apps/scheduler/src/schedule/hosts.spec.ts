import { assessHost, goneMachines } from './hosts';

const report = { host: { name: 'hv1' }, cluster: 'ours', checks: [], generation: 7, machines: [] };

test.each([
  ['a sound host', {}, {}, undefined],
  ['a warning', { checks: [{ result: 'warning', detail: 'slow' }] }, {}, undefined],
  ['silence', {}, { silent: true }, expect.stringContaining('silent')],
  ['another key', { cluster: 'theirs' }, {}, expect.stringContaining('cluster key')],
  [
    'a failed check',
    { checks: [{ result: 'failed', detail: 'no pool', remedy: 'fix' }] },
    {},
    'no pool: fix',
  ],
  ['an empty store', {}, { placement: undefined }, expect.stringContaining('lost data')],
])('%s', (_, reported, known, unavailable) => {
  const context = { silent: false, cluster: 'ours', placement: { generation: 7 }, ...known };
  expect(assessHost({ ...report, ...reported }, context).host.unavailable).toEqual(unavailable);
});

test.each([
  [7, 'Removed', true],
  [8, 'Removed', false],
  [7, 'Removing', false],
  [undefined, 'Removed', false],
])('tombstone %s, reported %s at generation 7: gone is %s', (tombstone, phase, gone) => {
  const placement = { fleets: [{ machines: [{ uuid: 'u', tombstone }] }] };
  expect(goneMachines(placement, { ...report, machines: [{ uuid: 'u', phase }] }).has('u')).toBe(
    gone,
  );
});
