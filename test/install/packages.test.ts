import { readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cacheDir, repositoryRoot, startHost } from '@softmetal/rig';
import { names } from '../system/cluster.fixture';

let host;
beforeAll(async () => {
  host = await startHost({ name: 'laptop' });
  // The host sees an empty folder in place of the checkout, so no package can lean on it.
  await host.run('mount', ['--no-mtab', '-t', 'tmpfs', 'none', repositoryRoot], { cwd: '/' });
});
afterAll(() => host?.stop());

describe.each([
  ['the tarball, installed globally', 'tarball/bin', 'tarball/lib/node_modules'],
  ['a git URL, installed globally', 'git/bin', 'git/lib/node_modules'],
  ["a git URL, as a project's dependency", 'project/node_modules/.bin', 'project/node_modules'],
])('%s', (_, bin, modules) => {
  const command = join(cacheDir, 'packages', bin, 'softmetal');
  const folder = join(cacheDir, 'packages', modules, 'softmetal');
  const run = async (...args) => {
    const env = { SOFTMETAL_STATE_DIR: join(host.dir, 'state') };
    return (await host.run(command, args, { cwd: host.dir, env })).stdout;
  };

  test('is one package, with what the manual refers to and no sources', () => {
    expect(realpathSync(command)).toBe(
      join(realpathSync(dirname(folder)), 'softmetal/bin/softmetal'),
    );
    expect(readdirSync(dirname(folder)).filter((name) => name[0] !== '.')).toEqual(['softmetal']);
    expect(readdirSync(folder).sort()).toEqual(
      'LICENSE README.md bin deploy dist docs examples package.json schema'.split(' '),
    );
    expect(readdirSync(join(folder, 'dist'))).toEqual(readdirSync(join(repositoryRoot, 'apps')));
  });

  test('brings the quickstart to Ready', async () => {
    try {
      await run('up', '--detach', '-f', join(folder, 'examples/quickstart.yaml'));
      expect(JSON.parse(await run('get', 'machines', '-o', 'json')).items).toMatchObject([
        { name: 'lab-worker-0', phase: 'Ready' },
        { name: 'lab-worker-1', phase: 'Ready' },
      ]);
      expect(await names(host)).toEqual(['lab-worker-0', 'lab-worker-1']);
    } finally {
      await run('down', '--purge');
    }
    expect(await names(host)).toEqual([]);
  }, 300_000);

  test('has the one service that the quickstart does not run', async () => {
    expect(await run('annotator', '--help')).toContain('--kubeconfig');
  });
});
