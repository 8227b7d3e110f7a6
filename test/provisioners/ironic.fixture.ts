import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blockOf, cacheDir, eventually } from '@softmetal/rig';
import { STEP_MS } from './lab.fixture';

export const ROOT = join(cacheDir, 'ironic/root');
const BOOT_FILES = join(cacheDir, 'ironic/boot');
const HOME = '/var/lib/ironic';

export const IRONIC_URL = 'http://127.0.0.1:6385';
export const FILES_URL = 'http://192.168.120.1:6180/files';

/** Added to the guide's configuration, so that Ironic can start before the network, and polls more often. */
const TEST_SETTINGS = `
[DEFAULT]
log_file = ${HOME}/ironic.log
[agent]
deploy_logs_collect = never
post_deploy_get_power_state_retry_interval = 2
post_deploy_get_power_state_retries = 30
[api]
host_ip = 0.0.0.0
[redfish]
firmware_update_fail_interval = 5
raid_config_status_interval = 5
`;

export function requireImages() {
  if (!existsSync(BOOT_FILES))
    throw new Error("This test needs Ironic's images. Run `scripts/ironic-images`.");
}

/**
 * Returns the folders that these variables name, which hold clients that are newer than Debian 13's.
 * No distribution packages them, so SOFTMETAL_REQUIRE_PROGRAMS does not require them.
 */
export function newerClients(...variables) {
  const folders = variables.map((name) => process.env[name]);
  if (folders.every(Boolean)) return folders;
  process.stderr.write(
    `Skipping the tests that need ${variables.join(' and ')}. See "The provisioners suite" in docs/contributing.md.\n`,
  );
  return undefined;
}

/**
 * Runs Debian 13's Ironic and its web server on the lab's host. `configure` edits the guide's
 * configuration, and `sushy` is a folder whose sushy takes the place of Debian's.
 */
export async function startIronic(
  lab,
  { configure = (text) => text, sushy = undefined, heartbeatTimeout = 30 } = {},
) {
  const { host } = lab;
  requireImages();
  const etc = join(host.dir, 'etc');
  const state = join(host.dir, 'ironic');
  const files = join(state, 'http/files');
  for (const folder of [etc, files]) mkdirSync(folder, { recursive: true });
  const settings = configure(blockOf('ironic', '[DEFAULT]'));
  writeFileSync(
    join(etc, 'ironic.conf'),
    `${settings}${TEST_SETTINGS}[api]\nramdisk_heartbeat_timeout = ${heartbeatTimeout}\n`,
  );
  await host.run('cp', ['--recursive', `${BOOT_FILES}/.`, files]);

  // Only this host sees the mounts, so several labs can share the root.
  const mounts = {
    '/proc': '/proc',
    '/etc/hosts': '/etc/hosts',
    '/etc/ironic': etc,
    [HOME]: state,
    ...(sushy && { '/opt': sushy }),
  };
  for (const [target, source] of Object.entries(mounts))
    await host.run('mount', ['--no-mtab', '--bind', source, join(ROOT, target)]);

  const env = {
    OS_AUTH_TYPE: 'none',
    OS_ENDPOINT: IRONIC_URL,
    HOME,
    TMPDIR: HOME,
    ...(sushy && { PYTHONPATH: '/opt', PYTHONDONTWRITEBYTECODE: '1' }),
  };
  const run = async (...args) => (await host.run('chroot', [ROOT, ...args], { env })).stdout;
  const spawn = (...args) => host.spawn('chroot', [ROOT, ...args], { env });

  // These are `ironic-dbsync` and `ironic`, which Debian ships in another package.
  const command = (name) => ['python3', '-c', `from ironic.cmd.${name} import main; main()`];
  const config = ['--config-file', '/etc/ironic/ironic.conf'];
  await run(...command('dbsync'), ...config, 'create_schema');
  spawn('python3', '-m', 'http.server', '-d', `${HOME}/http`, '6180');
  const process = spawn(...command('singleprocess'), ...config);

  const withLog = (cause) => {
    const log = readFileSync(join(state, 'ironic.log'), 'utf8') + process.output();
    const problems = log.split('\n').filter((line) => / (WARNING|ERROR|CRITICAL) /.test(line));
    throw new Error(`${cause.message}\nIronic's last problems:\n${problems.slice(-20).join('\n')}`);
  };
  const baremetal = (...args) => run('baremetal', ...args).catch(withLog);
  const show = async (...args) => JSON.parse(await baremetal(...args, '--format', 'json'));
  const drivers = /^enabled_hardware_types = (.*)/m.exec(settings)[1].split(',');
  await eventually(async () => expect(await show('driver', 'list')).toHaveLength(drivers.length), {
    timeoutMs: 120_000,
    intervalMs: 1000,
  });

  /** Runs `baremetal node VERB NAME --wait`. */
  const node = (verb, name, ...args) =>
    baremetal('node', verb, name, ...args, '--wait', String(STEP_MS / 1000));
  const image = {
    url: `${FILES_URL}/system.qcow2`,
    checksum: createHash('sha256')
      .update(readFileSync(join(files, 'system.qcow2')))
      .digest('hex'),
  };

  return {
    apiVersion: '1.96',
    image,
    baremetal,
    show,
    node,
    /** Enrols the machines that these flags of `export ironic` select. */
    async enrol(...flags) {
      writeFileSync(join(etc, 'softmetal-ca.pem'), await lab.run('get', 'ca'));
      const nodes = await lab.run(
        'export',
        'ironic',
        '--verify-ca',
        '/etc/ironic/softmetal-ca.pem',
        ...flags,
      );
      writeFileSync(join(state, 'nodes.yaml'), nodes);
      await baremetal('create', `${HOME}/nodes.yaml`);
    },
    inventory: async (name) =>
      JSON.parse(await baremetal('node', 'inventory', 'save', name)).inventory,
    /** Writes the image to a machine's disk, and returns what the system finds when it has booted. */
    async deploy(name) {
      const info = [`image_source=${image.url}`, `image_checksum=${image.checksum}`];
      await baremetal('node', 'set', name, ...info.flatMap((each) => ['--instance-info', each]));
      return lab.bootedAfter(name, () => node('deploy', name));
    },
    /** Puts a file on the web server, and returns its URL. */
    publish(name, content) {
      writeFileSync(join(files, name), content);
      return `${FILES_URL}/${name}`;
    },
  };
}
