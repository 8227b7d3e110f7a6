import { assessHost, goneMachines } from './hosts';

const report = { host: { name: 'hv1' }, cluster: 'ours', checks: [], generation: 7, machines: [] };

test.each([
  ['a sound host', {}, {}, undefined],
  ['a warning', { checks: [{ result: 'warning', detail: 'slow' }] }, {}, undefined],
  ['silence', {}, { agentCount: 0 }, expect.stringContaining('silent')],
  ['a twin', {}, { agentCount: 2 }, expect.stringContaining('2 hosts have this name')],
  [
    'a reinstall',
    { installation: 'b' },
    { placement: { generation: 7, installation: 'a' } },
    expect.stringContaining('reinstalled'),
  ],
  [
    'a refusal of what is stored',
    { refusal: { generation: 7 } },
    {},
    expect.stringContaining('lost data'),
  ],
  ['a refusal of an old delivery', { refusal: { generation: 6 } }, {}, undefined],
  ['another key', { cluster: 'theirs' }, {}, expect.stringContaining('cluster key')],
  [
    'a failed check',
    { checks: [{ result: 'failed', detail: 'no pool', remedy: 'fix' }] },
    {},
    'no pool: fix',
  ],
  ['an empty store', {}, { placement: undefined }, expect.stringContaining('lost data')],
])('%s', (_, reported, known, unavailable) => {
  const context = {
    agentCount: 1,
    key: { id: 'ours', version: 1 },
    placement: { generation: 7 },
    ...known,
  };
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
