import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@softmetal/rig';
import { AcceptedPlacement } from './accepted-placement';

const fleet = {
  namespace: 'default',
  name: 'lab',
  credentials: { username: 'admin' },
  networks: [],
  shapes: {},
  sharedCpus: {},
  machines: [],
};
const held = { format: 1, host: 'hv1', generation: 5, fleets: [fleet] };

let folder;
beforeEach(async () => {
  folder = scratchDir();
  await (await AcceptedPlacement.open(folder, 'hv1')).offer(held);
});
afterEach(() => rmSync(folder, { recursive: true }));

test.each([
  ['the same again', held, undefined],
  ['a lower generation', { ...held, generation: 4 }, expect.stringContaining('already has 5')],
  ['other content', { ...held, fleets: [] }, expect.stringContaining('another with that number')],
  ["another host's", { ...held, generation: 6, host: 'hv2' }, expect.stringContaining('hv2')],
])('after a restart, %s changes nothing', async (_, offered, refusal) => {
  const accepted = await AcceptedPlacement.open(folder, 'hv1');
  await accepted.offer(offered);
  expect(accepted.refusal?.message).toEqual(refusal);
  expect(accepted.current).toEqual(held);
  expect((await AcceptedPlacement.open(folder, 'hv1')).current).toEqual(held);
});

test('a host that was renamed is told its old name', async () => {
  await expect(AcceptedPlacement.open(folder, 'hv2')).rejects.toThrow('--host-name hv1');
});

test('a damaged file is no fresh start', async () => {
  writeFileSync(join(folder, 'placement.json'), '{');
  await expect(AcceptedPlacement.open(folder, 'hv1')).rejects.toThrow('placement.json is damaged');
});
