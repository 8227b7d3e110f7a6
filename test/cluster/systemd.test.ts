import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { parse } from 'yaml';
import { repositoryRoot } from '@softmetal/rig';

const dir = join(repositoryRoot, 'deploy/systemd');
const units = readdirSync(dir).filter((name) => name.endsWith('.service'));
const withSystemd = existsSync('/usr/bin/systemd-analyze') ? test : test.skip;

withSystemd.each(units)('systemd finds no fault in %s', async (unit) => {
  // It exits with 0 after an unknown setting, so the output counts.
  const { stderr } = await execa('systemd-analyze', ['verify', '--man=no', join(dir, unit)]);
  expect(stderr).not.toContain(unit);
});

test('the cloud-init example enables units that exist, and writes the files that they read', () => {
  const config = parse(readFileSync(join(dir, 'cloud-init.yaml'), 'utf8'));
  const enabled = config.runcmd.at(-1).match(/softmetal-\S+/g);
  expect(enabled).toHaveLength(2);
  for (const name of enabled) {
    const read = readFileSync(join(dir, `${name}.service`), 'utf8').match(
      /(?<=^EnvironmentFile=).+/gm,
    );
    expect(config.write_files.map(({ path }) => path).sort()).toEqual(read.sort());
  }
});
