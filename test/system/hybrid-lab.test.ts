/** examples/hybrid-lab.yaml. A veth is the NIC, and the namespace "wire" has the lab's servers. */
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { repositoryRoot, softmetal, startHost } from '@softmetal/rig';
import { commandLine, fleet, smallSet } from './cli.fixture';

const example = readFileSync(join(repositoryRoot, 'examples/hybrid-lab.yaml'), 'utf8');
const VNODES = [1, 2, 3].map((n) => ({ mac: `52:54:00:aa:bb:0${n}`, port: `623${n}` }));

let host, cli, env, file, heat, notify, signals, answers;
const ip = async (words) => (await host.run('ip', words.split(' '))).stdout;
const onWire = (...command) => ['ip', ['netns', 'exec', 'wire', ...command]];

beforeAll(async () => {
  host = await startHost({ name: 'lab' });
  await ip('netns add wire');
  await ip('link add name ens4 type veth peer name port netns wire');
  await ip('-n wire address add 10.1.0.1/24 dev port');
  await ip('-n wire link set port up');
  await ip('link set ens4 up');
  await ip('address add 10.1.0.5/24 broadcast + dev ens4');

  heat = createServer(async (request, response) => {
    const { method, url, headers } = request;
    signals.push({ method, url, token: headers['x-auth-token'], body: await json(request) });
    response.writeHead(answers.shift() ?? 200, { location: '/elsewhere' }).end();
  });
  await once(heat.listen(0, host.testAddress), 'listening');
  notify = ['--notify', `http://${host.testAddress}:${heat.address().port}/signal?a=b`];

  env = {
    SOFTMETAL_STATE_DIR: join(host.dir, 'state'),
    SOFTMETAL_ACCEL: 'tcg',
    SOFTMETAL_NOTIFY_TOKEN: 'gAAAA-token',
  };
  cli = commandLine({ host, dir: host.dir, env });
  // The test's machine need not have 24 GiB to spare.
  file = cli.write('lab.yaml', example.replace('memory: 8Gi', 'memory: 256Mi'));
  await cli.run('up', '--detach', '--bind', '10.1.0.5');
});
beforeEach(() => {
  signals = [];
  answers = [];
});
afterAll(async () => {
  heat?.close().closeAllConnections();
  await host?.stop();
});

test('the lab comes up, and both the wait condition and a waiting export get its vnodes', async () => {
  answers = [503];
  const exported = cli.run('export', 'vnodes', '--wait');
  await cli.run('apply', '-f', file, '--wait', '--timeout', '450s', ...notify);
  const signal = {
    method: 'POST',
    url: '/signal?a=b',
    token: 'gAAAA-token',
    body: { status: 'SUCCESS', data: { vnodes: VNODES } },
  };
  expect(signals).toEqual([signal, signal]);
  expect(JSON.parse(await exported)).toEqual({ vbmc_ip: '10.1.0.5', vnodes: VNODES });

  expect(await ip('-br address show br_pxe')).toContain('10.1.0.5/24');
  expect(await ip('link show ens4')).toContain('master br_pxe');
  const xml = await host.virsh('dumpxml', 'hybrid-vnode-0');
  for (const part of [/>4<\/vcpu>/, /bus='scsi'/, /<model type='virtio'/, /<graphics type='vnc'/]) {
    expect(xml).toMatch(part);
  }
});

test("ipmitool on the wire powers each machine on, and it boots from the wire's PXE server", async () => {
  const root = join(host.dir, 'tftp');
  mkdirSync(root);
  // Asking for a file named after its MAC proves that the machine ran the script.
  writeFileSync(join(root, 'boot.ipxe'), '#!ipxe\nimgfetch booted-${mac:hexhyp}\nshell\n');
  const pxe = host.spawn(
    ...onWire(
      ...['dnsmasq', '--no-daemon', '--conf-file=/dev/null', '--port=0', '--no-ping'],
      ...['--dhcp-range=10.1.0.100,10.1.0.110', '--leasefile-ro', '--dhcp-boot=boot.ipxe'],
      ...['--enable-tftp', `--tftp-root=${root}`],
    ),
  );
  const ipmitool = async (port, words) => {
    const line = `-I lanplus -H 10.1.0.5 -p ${port} -U admin -P password ${words}`;
    return (await host.run(...onWire('ipmitool', ...line.split(' ')))).stdout;
  };
  await Promise.all(
    VNODES.map(async ({ mac, port }) => {
      expect(await ipmitool(port, 'power status')).toBe('Chassis Power is off');
      await ipmitool(port, 'power on');
      await pxe.waitForOutput(new RegExp(`booted-${mac.replaceAll(':', '-')}`));
      await ipmitool(port, 'power off');
    }),
  );
  await pxe.stop();
});

test.each([
  ['a bad file', 2, ['vcpus: 4', 'vcpus: four'], /bad\.yaml:\d+:\d+: .*vcpus/],
  ['a machine that fits nowhere', 1, ['memory: 8Gi', 'memory: 64Ti'], /0 of 3 machines Ready/],
])('%s is signalled as a failure', async (_, exitCode, [from, to], reason) => {
  const text = example.replace(from, to).replace('name: hybrid', 'name: bad');
  const bad = cli.write('bad.yaml', text.replace(/ +(uplink|macPrefix|firstPort):.*\n/g, ''));
  expect(await cli.attempt('apply', '-f', bad, ...notify)).toMatchObject({ exitCode });
  expect(signals).toMatchObject([
    { body: { status: 'FAILURE', reason: expect.stringMatching(reason) } },
  ]);
  await cli.run('delete', 'fleet', 'bad', '--wait', '--ignore-not-found');
});

describe('while a base image never arrives', () => {
  let stalled, slow;
  beforeAll(async () => {
    stalled = createServer(() => undefined);
    await once(stalled.listen(0, host.testAddress), 'listening');
    const image = {
      url: `http://${host.testAddress}:${stalled.address().port}/a`,
      sha256: 'a'.repeat(64),
    };
    slow = cli.write(
      'slow.yaml',
      fleet('slow', { machineSets: [smallSet({ disks: [{ size: '64Mi', image }] })] }),
    );
  });
  afterAll(async () => {
    stalled.close().closeAllConnections();
    await cli.run('delete', '-f', slow, '--wait');
  });

  test('a time-out is signalled', async () => {
    const { exitCode } = await cli.attempt('apply', '-f', slow, '--timeout', '1s', ...notify);
    expect(exitCode).toBe(1);
    expect(signals[0].body).toEqual({
      status: 'FAILURE',
      reason: expect.stringMatching(/timed out .*slow/),
    });
  });

  test('so is an interruption', async () => {
    const apply = host.spawn(softmetal, ['apply', '-f', slow, ...notify], { env });
    await apply.waitForOutput(/slow-node-0/);
    await apply.stop();
    expect(signals[0].body).toEqual({ status: 'FAILURE', reason: 'interrupted by SIGTERM' });
  });

  test('an export names what it leaves out, and fails', async () => {
    const { exitCode, stdout, stderr } = await cli.attempt('export', 'vnodes');
    expect([exitCode, JSON.parse(stdout).vnodes]).toEqual([1, VNODES]);
    expect(stderr).toMatch(/left out: slow-node-0 is (Placed|Preparing)/);
  });
});

test.each([403, 307])(
  'a signal that is answered %i fails the command, and is not repeated',
  async (status) => {
    answers = [status];
    const { exitCode, stderr } = await cli.attempt('apply', '-f', file, ...notify);
    expect([exitCode, signals.length]).toEqual([1, 1]);
    expect(stderr).toMatch(new RegExp(`cannot signal SUCCESS to [^?]*: it answered ${status}$`));
  },
);

test('a purge gives the NIC its address back', async () => {
  await cli.run('down', '--purge');
  expect(await ip('-br address show ens4')).toContain('10.1.0.5/24');
  expect(await ip('link')).not.toContain('br_pxe');
});
