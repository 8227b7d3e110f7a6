/** Users without root, on a host whose libvirtd runs. The tests run in order. */
import { appendFileSync, cpSync, mkdirSync, chownSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repositoryRoot, startHost } from '@softmetal/rig';
import { stringify } from 'yaml';
import { fleet, smallSet } from './cli.fixture';
import { names } from './cluster.fixture';

const NOBODY = 65534;
/** Leaves a console. The other commands read no input. */
const CTRL_BRACKET = '\x1d';
const lab = (replicas) =>
  fleet('lab', {
    networks: [{ name: 'pxe', subnet: '192.168.111.0/24' }],
    machineSets: [smallSet({ replicas, interfaces: [{ name: 'eth0', network: 'pxe' }] })],
  });

let host, root, member, outsider;
const file = (replicas) => join(host.dir, `lab-${replicas}.yaml`);

/** Runs a copy of the package, since a checkout and its Node may be closed to other users. */
function user(name, groups = undefined) {
  const home = join(host.dir, name);
  mkdirSync(home);
  chownSync(home, NOBODY, NOBODY);
  const identity = groups ? [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, groups] : [];
  const command = [...identity, join(host.dir, 'node'), join(host.dir, 'bin/softmetal')];
  const options = { cwd: home, env: { HOME: home, XDG_STATE_HOME: undefined, PATH: '/usr/bin' } };
  const attempt = (...args) =>
    host.run('setpriv', [...command, ...args], { ...options, input: CTRL_BRACKET, reject: false });
  return {
    attempt,
    async run(...args) {
      const { exitCode, stdout, all } = await attempt(...args);
      if (exitCode !== 0) throw new Error(`softmetal ${args.join(' ')}:\n${all}`);
      return stdout;
    },
  };
}

const refusal = (pattern) => ({ exitCode: 1, stderr: expect.stringMatching(pattern) });

beforeAll(async () => {
  host = await startHost({ name: 'laptop' });
  await host.stopLibvirtd();
  appendFileSync(
    host.path('/etc/libvirt/libvirtd.conf'),
    'unix_sock_group = "libvirt"\nunix_sock_rw_perms = "0770"\n',
  );
  // The host gets a /var/lib of its own, so that root's state folder is not the machine's.
  const script = `
    mkdir -p ${host.dir}/lib/libvirt
    mount --no-mtab --bind /var/lib/libvirt ${host.dir}/lib/libvirt
    mount --no-mtab --rbind ${host.dir}/lib /var/lib`;
  await host.run('sh', ['-ec', script]);
  for (const name of ['bin', 'dist', 'package.json'])
    cpSync(join(repositoryRoot, name), join(host.dir, name), { recursive: true });
  cpSync(process.execPath, join(host.dir, 'node'));
  for (const replicas of [1, 2]) writeFileSync(file(replicas), stringify(lab(replicas)));
  root = user('root');
  member = user('member', '--groups=libvirt');
  outsider = user('outsider', '--clear-groups');
});
afterAll(() => host?.stop());

test('up says that starting libvirtd needs root, and that using it needs the group', async () => {
  expect(await member.attempt('up')).toMatchObject(refusal(/libvirtd is not running.*sudo/));
  await host.startLibvirtd();
  expect(await outsider.attempt('up')).toMatchObject(refusal(/sudo, or join the group libvirt/));
});

test('a member of the group libvirt runs an installation of their own', async () => {
  expect(await member.run('up', '--detach', '-f', file(1))).toMatch(/lab-node-0 +Ready/);
  expect(await member.run('power', 'lab-node-0', 'on')).toBe('On');
  expect(await member.run('doctor')).toMatch(/^ok +libvirt/);
  await member.run('down', '--purge');
  expect(await names(host)).toEqual([]);

  // What this leaves must not hide root's installation from the next test.
  await member.run('up', '--detach');
  await member.run('down');
});

test("a member uses root's installation with no flag", async () => {
  await root.run('up', '--detach', '-f', file(1));
  expect(await member.run('get', 'machines')).toMatch(/lab-node-0 .*Ready/);
  expect(await member.run('up', '-f', file(2))).toMatch(/lab-node-1 +Ready/);
  expect(await member.run('apply', '-f', file(2))).toBe('fleet lab unchanged');
  expect(await member.run('power', 'lab-node-1', 'on')).toBe('On');
  expect((await member.attempt('console', 'lab-node-1')).stderr).toContain('Attached');
  expect(await member.run('__complete', 'power', 'lab-')).toContain('lab-node-1');
  await member.run('backup', 'backup.json');
  expect(readFileSync(join(host.dir, 'member/backup.json'), 'utf8')).toContain('lab-node-1');

  const open = ['/var/lib/softmetal', '-maxdepth', '1', '-perm', '/077', '-printf', '%f %m %g\n'];
  expect((await host.run('find', open)).stdout.split('\n').sort()).toEqual([
    'dashboard-read-only.token 640 libvirt',
    'dashboard.token 640 libvirt',
    'dashboard.url 640 libvirt',
    'nats.url 640 libvirt',
    'softmetal 750 libvirt',
    'up.json 640 libvirt',
    'up.sock 660 libvirt',
  ]);
});

test('a command that needs more than the user has says so, and changes nothing', async () => {
  for (const line of ['down', 'down --purge', 'credential issue publisher ci', 'credential list'])
    for (const who of [member, outsider])
      expect(await who.attempt(...line.split(' '))).toMatchObject(refusal(/needs root.*sudo/));
  expect(await outsider.attempt('get', 'machines')).toMatchObject(
    refusal(/may not read \/var\/lib\/softmetal.*sudo, or join the group libvirt/),
  );
  expect(await member.attempt('backup', '/var/lib/backup.json')).toMatchObject(
    refusal(/^error: you may not use \/var\/lib\/backup.json.*sudo$/),
  );
  expect(await member.run('power', 'lab-node-1', 'status')).toBe('On');
});

test("a member is told how to start root's installation again", async () => {
  await root.run('down');
  const newcomer = user('newcomer', '--groups=libvirt');
  expect(await newcomer.attempt('get', 'machines')).toMatchObject(refusal(/"sudo softmetal up"/));
  expect((await newcomer.attempt('up', '--detach')).stderr).toMatch(
    /^warning: .*apart from root's/,
  );
  await newcomer.run('down');
});

test('npm start goes back to the installation that it made with sudo', async () => {
  // Stand-ins for the set-up, which needs a whole checkout, and for sudo, which needs a password.
  const scripts = join(host.dir, 'scripts');
  cpSync(join(repositoryRoot, 'scripts/start'), join(scripts, 'start'));
  writeFileSync(join(scripts, 'setup'), '#!/bin/sh\n', { mode: 0o755 });
  writeFileSync(join(scripts, 'sudo'), '#!/bin/sh\necho "sudo $*"\n', { mode: 0o755 });
  const identity = [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--groups=libvirt'];
  const env = { HOME: scripts, XDG_STATE_HOME: undefined, PATH: `${scripts}:${host.dir}:/usr/bin` };
  const { stdout } = await host.run('setpriv', [...identity, join(scripts, 'start')], { env });
  expect(stdout).toMatch(/^sudo .* up -f examples\/quickstart.yaml$/);
});

test('vbmc says that its default port needs root', async () => {
  await member.run('vbmc', 'add', 'lab-node-0');
  expect(await member.attempt('vbmc', 'start', 'lab-node-0')).toMatchObject(
    refusal(/port 623 needs root/),
  );
});

test("up says at once that polkit, which guards a distribution's socket, refuses the user", async () => {
  await host.stopLibvirtd();
  writeFileSync(host.path('/etc/libvirt/libvirtd.conf'), 'auth_unix_rw = "polkit"\n');
  await host.startLibvirtd();
  expect(await outsider.attempt('up')).toMatchObject(
    refusal(/libvirt refuses you.*sudo, or join the group libvirt/s),
  );
});

test.each(['scheduler', 'host-agent', 'bmc-gateway', 'annotator', 'get'])(
  'a user with no home and no entry in /etc/passwd can start the %s command',
  async (command) => {
    const program = [join(host.dir, 'node'), join(host.dir, 'bin/softmetal'), command, '--help'];
    const { stdout } = await host.run('setpriv', ['--reuid=61234', ...program], {
      cwd: '/',
      env: { HOME: undefined, XDG_STATE_HOME: undefined },
    });
    expect(stdout).toContain('Usage:');
  },
);
