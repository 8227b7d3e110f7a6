import { dirname, join } from 'node:path';
import { blockOf, softmetal, startHost } from '@softmetal/rig';
import { commandLine } from './cli.fixture';
import { machineFiles } from './cluster.fixture';

let host;
afterAll(() => host?.stop());

test('the guide to bad BMCs works as it is written', async () => {
  host = await startHost({ name: 'laptop' });
  const env = {
    SOFTMETAL_STATE_DIR: join(host.dir, 'state'),
    PATH: `${dirname(softmetal)}:${process.env.PATH}`,
  };
  const { write } = commandLine({ host, dir: host.dir, env });
  write('bad.yaml', blockOf('bad-bmcs', 'kind: Fleet'));
  write('provision.sh', blockOf('bad-bmcs', '#!/bin/sh'));
  const run = async (text) =>
    (await host.run('sh', ['-ec', `cd '${host.dir}'\n${blockOf('bad-bmcs', text)}`], { env }))
      .stdout;

  expect(await run('softmetal up')).toContain('snapshot clean holds 1 machine');
  const busy = await run('--status 503');
  expect(busy).toMatch(/^failed\n[^]*provisioned$/m);
  const lines = busy.split('\n').map((line) => line.replace(/\(x\d+\)/, '(xN)'));
  for (const shown of blockOf('bad-bmcs', 'ANSWER').trim().split('\n').slice(1)) {
    const [, answer, request] = /^(\S+) +(.*)/.exec(shown.replace(/\(x\d+\)/, '(xN)'));
    expect(
      lines.filter((line) => line.endsWith(request) && line.includes(` ${answer} `)),
    ).not.toEqual([]);
  }
  expect(await run('--ignore')).toMatch(/provisioned\n.*Booting in its own boot order$/);
  expect(await run('softmetal fault clear')).toContain('1 fault cleared');
  expect(await machineFiles(host)).toEqual([]);
});
