/** Simulated hosts, through the command and real clients. The tests run in order. */
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, repositoryRoot, softmetal, startHost } from '@softmetal/rig';
import { commandLine, fleet, smallSet } from './cli.fixture';

const LABEL = 'softmetal.dev/simulated';
const LOGIN = { username: 'admin', password: 'simulated-secret' };
const NAME = 'lab-node-0';

let host, cli, server, origin, machine;
/** What the stand-in for a provisioner has been sent. Real Ironics are in test/provisioners. */
const heard = { inventories: [], heartbeats: [] };

const lab = (set = {}) =>
  fleet('lab', {
    bmc: { credentials: LOGIN },
    networks: [{ name: 'pxe', subnet: '192.168.111.0/24', bootFile: `${origin}/boot.ipxe` }],
    machineSets: [
      {
        ...smallSet({ replicas: 3, firmware: 'uefi', selfTest: 'dhcp' }),
        disks: [{ size: '8Gi' }, { size: '20Gi' }, { size: '20Gi' }],
        interfaces: [{ name: 'eth0', network: 'pxe' }],
        ...set,
      },
    ],
  });

async function provisioner(request, response) {
  const { pathname } = new URL(request.url, origin);
  const agent = `ipa-api-url=${origin}/v1,${origin}/other/v1 ipa-inspection-collectors=default`;
  if (pathname === '/v1/continue_inspection') heard.inventories.push(await json(request));
  if (pathname === '/v1/heartbeat/node') heard.heartbeats.push(await json(request));
  const config = { heartbeat_timeout: 300, agent_token: 'issued' };
  response.end(
    {
      '/boot.ipxe': `#!ipxe\nkernel agent.kernel ${agent}\nboot\n`,
      '/agent.iso': `\0\0linux /vmlinuz ${agent}\n\0`,
      '/v1/lookup': JSON.stringify({ node: { uuid: 'node' }, config }),
    }[pathname] ?? '{}',
  );
}

async function curl(url, body = undefined, ...more) {
  const sent = body ? ['--json', JSON.stringify(body)] : [];
  const login = `${LOGIN.username}:${LOGIN.password}`;
  const args = ['-sSk', '-u', login, '-w', '\n%{http_code}', ...sent, ...more, url];
  const [, text, status] = /^([^]*)\n(\d+)$/.exec((await host.run('curl', args)).stdout);
  return { ...(text && JSON.parse(text)), status: Number(status) };
}

const redfish = (path = '', ...rest) =>
  curl(
    new URL(path.startsWith('/redfish') ? path : machine.bmc.redfish + path, machine.bmc.redfish)
      .href,
    ...rest,
  );
const patch = (path, body) => redfish(path, body, '-X', 'PATCH');
const reset = (ResetType) => redfish('/Actions/ComputerSystem.Reset', { ResetType });

async function ipmi(...words) {
  const lan = [
    '-I',
    'lanplus',
    '-C',
    '17',
    '-H',
    machine.bmc.ipmi.host,
    '-p',
    `${machine.bmc.ipmi.port}`,
  ];
  return (await host.run('ipmitool', [...lan, '-U', 'admin', '-P', LOGIN.password, ...words]))
    .stdout;
}

const lastBoot = async () =>
  JSON.parse(await cli.run('trace', NAME, '-o', 'json'))
    .events.map(({ message }) => message)
    .findLast((message) => /^(Booting|Booted|No bootable)/.test(message));

async function bootAgent(start) {
  Object.assign(heard, { inventories: [], heartbeats: [] });
  await start();
  await eventually(() => expect(heard.heartbeats).not.toEqual([]));
  return heard.inventories[0].inventory;
}

const commandsUrl = (token) =>
  `${heard.heartbeats[0].callback_url}/v1/commands/?agent_token=${token}`;
const lastCommand = async () => (await curl(commandsUrl('issued'))).commands.at(-1);
const sendStep = (step, args = {}, token = 'issued') =>
  curl(commandsUrl(token), {
    name: 'deploy.execute_deploy_step',
    params: { step: { step, args } },
  });
const writeImage = () =>
  sendStep('write_image', { image_info: { urls: ['http://images/os.qcow2'] } });
const untilStep = (status) =>
  eventually(async () => expect((await lastCommand()).command_status).toBe(status));

beforeAll(async () => {
  host = await startHost({ name: 'laptop' });
  await host.stopLibvirtd();
  server = createServer(provisioner).listen(0, host.testAddress);
  await once(server, 'listening');
  origin = `http://${host.testAddress}:${server.address().port}`;
  cli = commandLine({ host, dir: host.dir, env: { SOFTMETAL_STATE_DIR: join(host.dir, 'state') } });
});
afterAll(async () => {
  server?.close().closeAllConnections();
  await host?.stop();
});

test.each([
  [['--simulate', '0'], /--simulate.*'0' is invalid/],
  [['--simulate', '1e9'], /1e9: no such file/],
  [['--simulate', '20000'], /10,?000/],
  [['--simulate', '2', '--ipmi-ports', '9-8'], /range of ports/],
  [['--simulate', join(repositoryRoot, 'examples/demo.yaml')], /demo\.yaml.*items/],
])('up %j is refused', async (args, message) => {
  expect(await cli.attempt('up', '-d', ...args)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(message),
  });
});

test('up --simulate brings a fleet to Ready with no libvirt, and marks what it shows', async () => {
  await cli.run('up', '-d', '--simulate', '2', '-f', cli.write('lab.yaml', lab()));
  expect((await cli.get('hosts')).items).toMatchObject(
    ['sim-0', 'sim-1'].map((name) => ({ name, phase: 'Ready', labels: { [LABEL]: 'true' } })),
  );
  [machine] = (await cli.get('machines')).items;
  expect(machine).toMatchObject({ name: NAME, phase: 'Ready', power: 'Off', simulated: true });
  expect(await cli.run('get', 'machines')).toMatch(/SIMULATED\n.* yes\n/);
  expect(await cli.run('export', 'ironic')).toMatch(/simulated"?: true/);
  expect(await cli.run('events')).toMatch(/machine.ready .* \(simulated\)/);
  expect(await cli.run('export', 'bmh')).toContain(LABEL);
  expect(await redfish()).toMatchObject({ Model: 'Simulated Server', PowerState: 'Off' });
  // The self-test has booted from the network, and must not have looked like a deployment.
  expect(heard).toEqual({ inventories: [], heartbeats: [] });
});

test('a network boot over IPMI follows the script to the agent, which reports the hardware', async () => {
  await ipmi('chassis', 'bootdev', 'pxe', 'options=efiboot');
  expect(await bootAgent(() => ipmi('power', 'on'))).toMatchObject({
    interfaces: [
      { mac_address: machine.interfaces[0].mac, ipv4_address: machine.interfaces[0].ip },
    ],
    memory: { physical_mb: 256 },
    disks: [8, 20, 20].map((size) => ({ size: size * 2 ** 30 })),
  });
  expect(await ipmi('sdr', 'list')).toMatch(/degrees C/);
  await eventually(async () => expect((await cli.get('machines')).items[0].power).toBe('On'));
});

test('the agent takes only its token, and the image that it writes boots next', async () => {
  expect((await sendStep('write_image', {}, 'guessed')).status).toBe(401);
  await writeImage();
  await untilStep('SUCCEEDED');
  await reset('GracefulRestart');
  await eventually(async () => expect(await lastBoot()).toBe('Booted os.qcow2 from the disk vda.'));
  const console = host.spawn('sh', ['-c', `sleep 60 | ${softmetal} console ${NAME}`], {
    env: { SOFTMETAL_STATE_DIR: join(host.dir, 'state') },
  });
  await console.waitForOutput(/Simulated Server, UEFI[^]*os\.qcow2[^]*login:/);
  await console.stop();
});

test('a wipe forgets the image, and a restore brings it back', async () => {
  await cli.run('snapshot', 'create', 'deployed', '--fleet', 'lab', '--power-off');
  await cli.run('wipe', NAME, '--yes');
  await bootAgent(() => reset('On'));
  await cli.run('snapshot', 'restore', 'deployed', '--fleet', 'lab', '--power-off', '--yes');
  await reset('On');
  await eventually(async () => expect(await lastBoot()).toContain('os.qcow2'));
});

test('an agent from media sees new BIOS settings, firmware and RAID volumes', async () => {
  await reset('ForceOff');
  await patch('/Bios/Settings', { Attributes: { SerialNumber: 'RACK-7' } });
  const task = await redfish('/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate', {
    ImageURI: `${origin}/bios-2.1.0.bin`,
    Targets: [new URL(machine.bmc.redfish).pathname],
  });
  await eventually(async () =>
    expect((await redfish(task['@odata.id'])).TaskState).toBe('Pending'),
  );
  const { Drives } = await redfish('/Storage/1');
  await redfish('/Storage/1/Volumes', { RAIDType: 'RAID0', Links: { Drives: Drives.slice(1) } });
  await redfish('/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia', {
    Image: `${origin}/agent.iso`,
  });
  await patch('', {
    Boot: { BootSourceOverrideTarget: 'Cd', BootSourceOverrideEnabled: 'Continuous' },
  });
  expect(await bootAgent(() => reset('On'))).toMatchObject({
    system_vendor: { serial_number: 'RACK-7', firmware: { version: '2.1.0' } },
    disks: [8, 40].map((size) => ({ size: size * 2 ** 30 })),
  });
});

test('steps can fail and hang, and a running step outlasts a restart with everything else', async () => {
  await cli.apply(
    lab({ simulation: { failSteps: ['write_image'], hangSteps: ['erase_devices'] } }),
    '--wait',
  );
  await writeImage();
  await untilStep('FAILED');
  await sendStep('erase_devices');
  expect((await writeImage()).status).toBe(409);
  await cli.run('fault', 'add', 'lab-node-1', '--on', 'power', '--status', '503');

  const before = await cli.get('machines');
  await cli.run('down');
  expect((await cli.attempt('up', '-d')).stderr).toContain('give --simulate 2');
  await cli.run('up', '-d', '--simulate', '2');
  await eventually(async () => expect(await cli.get('machines')).toEqual(before));
  expect((await redfish('/Bios')).Attributes.SerialNumber).toBe('RACK-7');
  await untilStep('RUNNING');
});

test('a pulled cable cuts the agent off', async () => {
  await cli.run('link', NAME, 'eth0', 'down');
  await expect(lastCommand()).rejects.toThrow();
  await cli.run('link', NAME, 'eth0', 'up');
  await untilStep('RUNNING');
});

test("a vendor's machine gets a port of its own, and faults strike", async () => {
  await cli.apply(lab({ bmc: { vendor: 'dell' } }), '--wait');
  [, machine] = (await cli.get('machines')).items;
  expect(machine.bmc.redfish).toBe(
    `https://127.0.0.1:${machine.bmc.ipmi.port}/redfish/v1/Systems/System.Embedded.1`,
  );
  expect((await redfish()).Manufacturer).toMatch(/Dell/);
  expect((await reset('On')).status).toBe(503);
});

test('a machine says so while another program has its port, and a host that is left out has no BMCs', async () => {
  const systems = async () => (await curl('https://127.0.0.1:8443/redfish/v1/Systems')).Members;
  const before = await systems();
  const { items } = await cli.get('machines');
  const kept = items.filter((each) => each.host === 'sim-0');
  await cli.apply(lab({ memory: '512Mi' }), '--wait');
  expect(await systems()).toEqual(before);

  await cli.run('down');
  const bind = `require('dgram').createSocket('udp4').bind(${kept[0].bmc.ipmi.port}, '127.0.0.1', () => console.log('bound'))`;
  const other = host.spawn(process.execPath, ['-e', bind]);
  await other.waitForOutput(/bound/);
  await cli.run('up', '-d', '--simulate', '1');
  const shown = () => cli.get('machine', kept[0].name);
  await eventually(async () => expect((await shown()).message).toContain('its port is not free'));
  expect((await shown()).bmc.ipmi).toBeUndefined();
  expect(await systems()).toHaveLength(kept.length);
  await other.stop();
  await eventually(async () => expect((await shown()).bmc.ipmi).toEqual(kept[0].bmc.ipmi));

  const issued = await cli.attempt('credential', 'issue', 'host', 'sim', '--simulate', '2');
  expect(issued.stderr).toContain('sim-0 is the name of this host');
  await cli.run('down');
  await cli.run('up', '-d', '--simulate', '2');
});

test('a request waits for a gateway that is slow to accept its connection', async () => {
  await eventually(async () => expect((await cli.get('machine', NAME)).phase).toBe('Ready'));
  const { stdout: pid } = await host.run('pgrep', ['-f', `bmc-gateway .*${host.dir}`]);
  const signal = (name) => host.run('bash', ['-c', `kill -${name} ${pid}`]);
  await signal('STOP');
  const resumed = sleep(13_000).then(() => signal('CONT'));
  expect(await cli.run('power', NAME, 'status').finally(() => resumed)).toMatch(/^O(n|ff)$/);
});

test('no file holds a password in the clear', () => {
  const files = readdirSync(join(host.dir, 'state'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  expect(files.some((path) => path.endsWith('machines.jsonl'))).toBe(true);
  expect(files.filter((path) => readFileSync(path).includes(LOGIN.password))).toEqual([]);
});

test('a copy of those hosts, with too few ports, says so at the start and on the machine', async () => {
  const copy = cli.write('hosts.json', await cli.run('get', 'hosts', '-o', 'json'));
  await cli.run('delete', 'fleet', 'lab', '--wait', '--yes');
  await cli.run('down', '--purge', '--yes');
  expect(readdirSync(join(host.dir, 'state'))).toEqual([]);

  const file = cli.write('lab.yaml', lab());
  const { stderr } = await cli.attempt(
    'up',
    '-d',
    '--simulate',
    copy,
    '--ipmi-ports',
    '7000-7001',
    '-f',
    file,
  );
  expect(stderr).toMatch(/warning: IPMI for up to 2 machines.*--ipmi-ports/);
  const { items } = await cli.get('machines');
  expect(items.map(({ bmc, reason }) => bmc.ipmi?.port ?? reason).sort()).toEqual([
    7000,
    7001,
    'NoIpmi',
  ]);
  await cli.run('down', '--purge', '--yes');
});

test("the demo's rack holds all of its fleet", async () => {
  await cli.run('up', '-d', '--simulate', '4', '-f', join(repositoryRoot, 'examples/demo.yaml'));
  expect((await cli.get('fleet', 'demo')).status).toMatchObject({ phase: 'Ready', ready: 12 });
  await cli.run('down', '--purge', '--yes');
});

test('in a cluster with a real host, only a fleet that asks gets the hosts that join --simulate adds', async () => {
  await host.startLibvirtd();
  await cli.run('up', '-d', '--accel', 'tcg');
  const other = commandLine({
    host,
    dir: host.dir,
    env: { SOFTMETAL_STATE_DIR: join(host.dir, 'other') },
  });
  const credential = cli.write(
    'extra.json',
    await cli.run('credential', 'issue', 'host', 'extra', '--simulate', '2'),
  );
  const attemptJoin = (...args) => other.attempt('join', credential, '-d', ...args);
  expect((await attemptJoin('--simulate', '3')).stderr).toContain(
    'credential issue host extra --simulate 3',
  );
  expect((await attemptJoin('--simulate', '2')).stderr).toContain('--redfish-port');
  expect(await attemptJoin('--simulate', '2', '--redfish-port', '9443')).toMatchObject({
    exitCode: 0,
  });

  const machineSets = [smallSet({ replicas: 2, spreadBy: 'host', selfTest: 'none' })];
  await cli.apply(
    fleet('asks', { hostSelector: { matchLabels: { [LABEL]: 'true' } }, machineSets }),
    '--wait',
  );
  await cli.apply(fleet('plain', { machineSets }), '--wait');
  const { items } = await cli.get('machines');
  expect(items.map(({ fleet, host }) => `${fleet} ${host.replace(/-\d$/, '')}`)).toEqual([
    'asks extra',
    'asks extra',
    'plain laptop',
    'plain laptop',
  ]);
  expect(await cli.run('power', 'asks-node-1', 'on')).toBe('On');
});
