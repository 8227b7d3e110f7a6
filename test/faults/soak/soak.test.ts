/** `npm run soak` sets SOFTMETAL_SOAK_FAULTS. Without it, this is the short run that CI makes. */
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { insist } from './requests.fixture';
import { soak, startSoakLab } from './soak.fixture';

const { SOFTMETAL_SOAK_FAULTS, SOFTMETAL_SOAK_SEEDS, SOFTMETAL_SOAK_HOSTS } = process.env;
const isShort = SOFTMETAL_SOAK_FAULTS === undefined;
const faults = Number(SOFTMETAL_SOAK_FAULTS ?? 4);
const seeds = (SOFTMETAL_SOAK_SEEDS ?? (isShort ? '1,3' : '1,2,3,4,5,6,7,8,9,10')).split(',');
const hosts = SOFTMETAL_SOAK_HOSTS ?? 'simulated';

if (!['simulated', 'libvirt'].includes(hosts))
  throw new Error('SOFTMETAL_SOAK_HOSTS: give simulated or libvirt');
if (![faults, ...seeds].every((each) => /^[1-9]\d*$/.test(each)))
  throw new Error(
    'SOFTMETAL_SOAK_FAULTS takes a number, and SOFTMETAL_SOAK_SEEDS some, with commas',
  );

let lab;

beforeEach(async () => {
  lab ??= await startSoakLab({ simulated: hosts === 'simulated' });
});
afterAll(() => lab?.stop());

test.each(seeds.map(Number))(
  `seed %i, with ${faults} faults on ${hosts} hosts`,
  async (seed) => {
    const path = join(tmpdir(), `softmetal-soak-${hosts}-${seed}.log`);
    try {
      const log = await soak(lab, { seed, faults });
      process.stdout.write(`${log.summary()}\n`);
      if (!isShort) writeFileSync(path, log.steps());
    } catch (error) {
      writeFileSync(path, `${error.message}\n\n${lab.logs(Infinity)}`);
      process.stderr.write(`Seed ${seed} failed. The services' logs are in ${path}.\n`);
      await lab.stop();
      lab = undefined;
      throw error;
    }
  },
  600_000 + faults * 30_000,
);

test('the soak fails, with its seed and steps, if machines are removed that no user gave up', async () => {
  const sabotage = ({ work }) => insist(lab, 'fleet.delete', { name: work.fleets[0].name });
  await expect(soak(lab, { seed: 1, faults: 1, sabotage })).rejects.toThrow(
    /^Seed 1 failed after these steps:\n.* 1\. create f1[^]*"name": "f1-any-0"/,
  );
});
