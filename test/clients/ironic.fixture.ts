import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { eventually, freePort, spawn } from '@softmetal/rig';

const PYTHON = '/usr/bin/python3';
const STEP_TIMEOUT_MS = 120_000;

const configuration = ({ dir, port, httpRoot, httpUrl }) => `
[DEFAULT]
host = ironic
my_ip = 127.0.0.1
state_path = ${dir}
tempdir = ${dir}
use_stderr = true
default_log_levels = eventlet.wsgi.server=WARN
auth_strategy = noauth
rpc_transport = none
enabled_hardware_types = redfish,ipmi
enabled_boot_interfaces = redfish-virtual-media,pxe
enabled_deploy_interfaces = ramdisk
enabled_inspect_interfaces = redfish,no-inspect
enabled_management_interfaces = redfish,ipmitool
enabled_network_interfaces = noop
enabled_power_interfaces = redfish,ipmitool
enabled_vendor_interfaces = no-vendor
[api]
host_ip = 127.0.0.1
port = ${port}
[conductor]
automated_clean = false
[database]
connection = sqlite:///${dir}/ironic.db
[deploy]
http_root = ${httpRoot}
http_url = ${httpUrl}
iso_master_path = ${dir}/isos
[dhcp]
dhcp_provider = none
[ipmi]
min_command_interval = 1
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

/** Ironic's API and conductor in one process. It publishes images in `httpRoot`, as `httpUrl`. */
export async function startIronic({ dir, httpRoot, httpUrl }) {
  const port = await freePort();
  const file = join(dir, 'ironic.conf');
  await writeFile(file, configuration({ dir, port, httpRoot, httpUrl }));
  const main = (name) => [
    '-c',
    `from ironic.cmd.${name} import main; main()`,
    '--config-file',
    file,
  ];
  await execa(PYTHON, [...main('dbsync'), 'create_schema']);
  const process = spawn(PYTHON, main('singleprocess'));

  async function call(method, path, body = undefined) {
    for (;;) {
      const response = await fetch(`http://127.0.0.1:${port}/v1${path}`, {
        method,
        headers: { 'content-type': 'application/json', 'x-openstack-ironic-api-version': '1.78' },
        body: body && JSON.stringify(body),
      });
      const text = await response.text();
      if (response.ok) return text && JSON.parse(text);
      // Its periodic tasks take a node's lock now and then.
      if (!text.includes('is locked by host')) throw new Error(`${method} ${path}: ${text}`);
    }
  }

  /** The node, once Ironic has finished with it. Rejects if that went wrong. */
  async function settled(name) {
    const node = await eventually(
      async () => {
        const node = await call('GET', `/nodes/${name}`);
        const busy = node.reservation ?? node.target_power_state ?? node.target_provision_state;
        if (busy && !node.last_error) throw new Error(`${name} is still ${node.provision_state}`);
        return node;
      },
      { timeoutMs: STEP_TIMEOUT_MS, intervalMs: 250 },
    );
    if (node.last_error) throw new Error(`${node.last_error}\n${process.output().slice(-5000)}`);
    return node;
  }

  const change = (state) => async (name, target) => {
    await call('PUT', `/nodes/${name}/states/${state}`, { target });
    return settled(name);
  };

  await eventually(async () => expect((await call('GET', '/drivers')).drivers).toHaveLength(2), {
    timeoutMs: STEP_TIMEOUT_MS,
  }).catch((cause) => {
    throw new Error(`Ironic did not start:\n${process.output()}`, { cause });
  });
  /** Ironic's own command line. */
  const baremetal = (...args) =>
    execa('baremetal', args, {
      env: { OS_AUTH_TYPE: 'none', OS_ENDPOINT: `http://127.0.0.1:${port}` },
    });
  return { process, call, baremetal, provision: change('provision'), power: change('power') };
}
