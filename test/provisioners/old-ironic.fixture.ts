import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blockOf, cacheDir, eventually } from '@softmetal/rig';
import { FILES_URL, IRONIC_URL } from './ironic.fixture';

const PYTHON = '/usr/bin/python3';
const INSPECTOR_URL = 'http://192.168.120.1:5050';

/** Laid over the guide's configuration. This Ironic leaves inspection to ironic-inspector. */
const ironicSettings = (dir) => `
[DEFAULT]
my_ip = 192.168.120.1
state_path = ${dir}
tempdir = ${dir}
log_file = ${dir}/ironic.log
enabled_inspect_interfaces = inspector
[agent]
deploy_logs_collect = never
certificates_path = ${dir}/certificates
post_deploy_get_power_state_retry_interval = 2
[api]
host_ip = 0.0.0.0
[database]
connection = sqlite:///${dir}/ironic.db
[deploy]
http_root = ${dir}/http
iso_master_path = ${dir}/isos
[inspector]
auth_type = none
endpoint_override = ${INSPECTOR_URL}
require_managed_boot = true
status_check_period = 3
[oslo_concurrency]
lock_path = ${dir}
[pxe]
images_path = ${dir}/images
instance_master_path = ${dir}/masters
tftp_root = ${dir}/tftp
tftp_master_path = ${dir}/tftp/masters
[redfish]
use_swift = false
`;

const inspectorSettings = (dir) => `
[DEFAULT]
auth_strategy = noauth
listen_address = 0.0.0.0
transport_url = fake://
log_file = ${dir}/inspector.log
[database]
connection = sqlite:///${dir}/inspector.db
[ironic]
auth_type = none
endpoint_override = ${IRONIC_URL}
[processing]
store_data = none
power_off = false
[pxe_filter]
driver = noop
`;

/** Runs Debian 12's Ironic and ironic-inspector, and a web server, on the lab's host. */
export async function startOldIronic({ host }) {
  const dir = join(host.dir, 'ironic');
  const files = join(dir, 'http/files');
  mkdirSync(files, { recursive: true });
  await host.run('cp', ['--recursive', `${join(cacheDir, 'ironic/boot')}/.`, files]);
  host.spawn(PYTHON, ['-m', 'http.server', '-d', join(dir, 'http'), '6180']);

  // In one file, the last value of a setting counts.
  writeFileSync(join(dir, 'ironic.conf'), blockOf('ironic', '[DEFAULT]') + ironicSettings(dir));
  writeFileSync(join(dir, 'ironic_inspector.conf'), inspectorSettings(dir));
  const main = (project, name) => [
    ...['-c', `from ${project}.cmd.${name} import main; main()`],
    ...['--config-file', join(dir, `${project}.conf`)],
  ];
  const start = async (project, schema, name, url) => {
    await host.run(PYTHON, [...main(project, 'dbsync'), schema]);
    const process = host.spawn(PYTHON, main(project, name));
    const ask = () => host.run('curl', ['--silent', '--fail', url]);
    await eventually(ask, { timeoutMs: 120_000, intervalMs: 1000 }).catch((cause) => {
      throw new Error(`${project} did not start:\n${process.output()}`, { cause });
    });
  };
  await start('ironic', 'create_schema', 'singleprocess', `${IRONIC_URL}/v1/drivers/redfish`);
  await start('ironic_inspector', 'upgrade', 'all', `${INSPECTOR_URL}/v1`);

  const checksum = createHash('md5')
    .update(readFileSync(join(files, 'system.qcow2')))
    .digest('hex');
  return { apiVersion: '1.78', image: { url: `${FILES_URL}/system.qcow2`, checksum } };
}
