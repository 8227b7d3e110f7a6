import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { requireProgram } from '@softmetal/rig';
import { SESSIONS, startLab } from '../../apps/bmc-gateway/test/redfish.fixture';

const PYTHON = '/usr/bin/python3';

let lab, one, caFile;

beforeAll(async () => {
  lab = await startLab();
  one = await lab.addMachine({ name: 'one', password: 'shared' });
  // With the same login, so that a client which guesses among systems would have a choice.
  await lab.addMachine({ name: 'two', password: 'shared' });
  caFile = join(lab.host.dir, 'ca.pem');
  await writeFile(caFile, lab.gateway.ca);
});

afterEach(async () => {
  await one.reset('ForceOff');
  expect(await lab.host.virsh('domstate', 'two')).toBe('shut off');
});

afterAll(() => lab?.stop());

/** Runs Python with `root` and `system` set, and returns what it puts in `seen`. */
async function sushy(script) {
  const input = `
import json, sys, sushy
url, ca, username, password, image = sys.argv[1:]
auth = sushy.auth.SessionAuth(username, password)
root = sushy.Sushy(url, auth=auth, verify=ca)
system = root.get_system()
seen = {}
${script}
auth.close()
print(json.dumps(seen, default=lambda enum: enum.value))`;
  const { username, password } = one.login;
  const args = [
    `https://127.0.0.1:${one.port}`,
    caFile,
    username,
    password,
    lab.images.url('a.iso'),
  ];
  return JSON.parse((await execa(PYTHON, ['-', ...args], { input })).stdout);
}

test('sushy inspects a machine', async () => {
  const seen = await sushy(`
seen['uuid'] = system.uuid
seen['cpus'] = system.processors.summary.count
seen['gib'] = system.memory_summary.size_gib
seen['nics'] = list(system.ethernet_interfaces.summary.values())
seen['bytes'] = [system.simple_storage.max_size_bytes, system.storage.max_drive_size_bytes,
                 system.storage.max_volume_size_bytes]
# Debian's sushy lacks the standard registries, without which bios.get_attribute_registry() fails.
[file] = root._get_registry_collection().get_members()
registry = file.get_attribute_registry('en', None)
seen['registry'] = [attribute.name for attribute in registry.registry_entries.attributes]
seen['attributes'] = list(system.bios.attributes)
seen['related'] = [system.managers[0].systems[0].uuid, system.chassis[0].uuid]`);
  expect(seen).toMatchObject({
    uuid: one.uuid,
    cpus: 1,
    nics: ['Enabled'],
    bytes: [2 ** 20, 2 ** 20, 2 ** 20],
    related: [one.uuid, one.uuid],
  });
  expect(seen.attributes).toContain('NicBoot1');
  expect(seen.registry).toEqual(expect.arrayContaining(seen.attributes));
  expect(await one.members(SESSIONS)).toEqual([]);
});

test('sushy deploys, and logs in again after a BMC reset', async () => {
  const seen = await sushy(`
cd = next(m for m in system.managers[0].virtual_media.get_members()
          if sushy.VirtualMediaType.CD in m.media_types)
cd.set_verify_certificate(False)
cd.insert_media(image)
cd.refresh()
seen['image'] = cd.image
system.set_system_boot_options(mode=sushy.BootSourceOverrideMode.UEFI)
system.set_system_boot_options(sushy.BootSource.CD, enabled=sushy.BootSourceOverrideEnabled.ONCE)
system.refresh()
seen['boot'] = [system.boot.target, system.boot.enabled, system.boot.mode]
system.secure_boot.set_enabled(False)
system.bios.set_attributes({'BootMenu': 'Enabled'}, apply_time=sushy.ApplyTime.ON_RESET)
system.set_indicator_led(sushy.IndicatorLED.LIT)
system.reset_system(sushy.ResetType.ON)
system.managers[0].reset_manager(sushy.ResetType.GRACEFUL_RESTART)
system = root.get_system()
seen['after'] = [system.power_state, system.boot.enabled, system.bios.attributes['BootMenu']]
system.reset_system(sushy.ResetType.FORCE_OFF)
cd.eject_media()
cd.refresh()
seen['inserted'] = cd.inserted
system.bios.reset_bios()`);
  expect(seen).toEqual({
    image: lab.images.url('a.iso'),
    boot: ['Cd', 'Once', 'UEFI'],
    after: ['On', 'Disabled', 'Enabled'],
    inserted: false,
  });
});

test.each(['Basic', 'Session'])('redfishtool works with %s authentication', async (auth) => {
  requireProgram('redfishtool');
  const { username, password } = one.login;
  const common = `-r 127.0.0.1:${one.port} -S Always -A ${auth} -u ${username} -p ${password}`;
  const redfishtool = async (command) =>
    (await execa('redfishtool', `${common} ${command}`.split(' '))).stdout;
  await redfishtool('Systems -1 setBootOverride Continuous Pxe');
  await redfishtool('Systems -1 reset On');
  expect(JSON.parse(await redfishtool('Systems -1 get'))).toMatchObject({
    PowerState: 'On',
    Boot: { BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Continuous' },
  });
  expect(await redfishtool('Managers list')).toContain(one.manager);
  expect(await redfishtool('AccountService Accounts list')).toContain(username);
  await redfishtool('Systems -1 setBootOverride Disabled');
});

test('fence_redfish fences the machine of its port', async () => {
  requireProgram('fence_redfish');
  const fence = async (action) => {
    const options = { ip: '127.0.0.1', ipport: one.port, ...one.login, ssl_secure: 1, action };
    const input = Object.entries(options)
      .map((option) => `${option.join('=')}\n`)
      .join('');
    const env = { REQUESTS_CA_BUNDLE: caFile };
    const { stdout, stderr } = await execa('fence_redfish', { input, env, reject: false });
    return stdout || stderr;
  };
  expect(await fence('status')).toBe('Status: OFF');
  expect(await fence('on')).toBe('Success: Powered ON');
  expect(await fence('reboot')).toBe('Success: Rebooted');
  expect(await one.state()).toBe('running');
  expect(await fence('off')).toBe('Success: Powered OFF');
  expect(await one.state()).toBe('shut off');
});

test("Ansible's modules read, set a one-time boot, insert, power on and eject", async () => {
  requireProgram('ansible-playbook');
  const task = (module, args) => ({
    [`community.general.${module}`]: { baseuri: `127.0.0.1:${one.port}`, ...one.login, ...args },
  });
  const info = (args) => task('redfish_info', args);
  const command = (category, name, args = {}) =>
    task('redfish_command', { category, command: name, timeout: 60, ...args });
  const image_url = lab.images.url('private/ansible.iso');
  const virtual_media = { image_url, media_types: ['CD'], ...lab.images.login };
  const tasks = [
    command('Systems', 'SetOneTimeBoot', { bootdevice: 'Cd' }),
    command('Manager', 'VirtualMediaInsert', { virtual_media }),
    info({ category: 'Systems,Manager', command: 'all' }),
    command('Systems', 'PowerOn'),
    command('Manager', 'VirtualMediaEject', { virtual_media: { image_url } }),
    command('Systems', 'EnableContinuousBootOverride', { bootdevice: 'Pxe' }),
    command('Systems', 'DisableBootOverride'),
  ];
  const playbook = join(lab.host.dir, 'playbook.json');
  await writeFile(playbook, JSON.stringify([{ hosts: 'localhost', gather_facts: false, tasks }]));
  const { stdout, exitCode } = await execa('ansible-playbook', [playbook], {
    stdin: 'ignore',
    reject: false,
    env: {
      HOME: lab.host.dir,
      LC_ALL: 'C.UTF-8',
      ANSIBLE_STDOUT_CALLBACK: 'json',
      ANSIBLE_PIPELINING: '1',
    },
  });

  const results = JSON.parse(stdout).plays[0].tasks.map(({ hosts }) => hosts.localhost);
  expect(results.filter(({ failed }) => failed).map(({ msg }) => msg)).toEqual([]);
  expect(exitCode).toBe(0);
  expect(results.map(({ changed }) => changed)).toEqual([
    true,
    true,
    false,
    true,
    true,
    true,
    true,
  ]);
  const facts = results[2].redfish_facts;
  expect(facts.system.entries[0][1]).toMatchObject({ Name: 'one', PowerState: 'Off' });
  expect(facts.boot_override.entries[0][1]).toMatchObject({
    BootSourceOverrideTarget: 'Cd',
    BootSourceOverrideEnabled: 'Once',
  });
  expect(facts.virtual_media.entries[0][1][0]).toMatchObject({ Image: image_url });
  expect(await one.state()).toBe('running');
  expect((await one.read(one.path)).Boot.BootSourceOverrideEnabled).toBe('Disabled');
  expect((await one.read(`${one.path}/VirtualMedia/Cd`)).Inserted).toBe(false);
});
