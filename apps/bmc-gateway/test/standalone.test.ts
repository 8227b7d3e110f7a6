import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { execa } from 'execa';
import { Agent, request } from 'undici';
import { eventually, freePort, softmetal, spawn, startHost } from '@softmetal/rig';
import { ask, StandaloneFolder } from '@softmetal/vbmc';
import { ownCertificate } from './certificate.fixture';
import { gatewayFor } from './gateway.fixture';
import { defineMachine } from './machines.fixture';
import { serve } from './server.fixture';

const NAMES = ['one', 'two'];
const PASSWORD = 's3cret &<$x';
let host, env, folder, port, gateway, definitions;
const ipmiPorts = {};

const attempt = (...args) => execa(softmetal, args, { env, reject: false });
const vbmc = async (...args) => (await execa(softmetal, ['vbmc', ...args], { env })).stdout;
const statuses = () => vbmc('list', '-f', 'value', '-c', 'Status');
const dumpAll = () => Promise.all(NAMES.map((name) => host.virsh('dumpxml', '--inactive', name)));
const gatewayPid = async () => (await ask(folder, 'status')).pid;
const ended = (pid) => eventually(() => expect(existsSync(`/proc/${pid}`)).toBe(false));

async function ipmitool(name, command, password = PASSWORD) {
  const args = `-I lanplus -R 10 -H 127.0.0.1 -p ${ipmiPorts[name]} -U admin -E ${command}`;
  return (await execa('ipmitool', args.split(' '), { env: { IPMI_PASSWORD: password } })).stdout;
}

async function holdUdp(port) {
  const socket = createSocket('udp4');
  await once(socket.bind(port, '127.0.0.1'), 'listening');
  return () => once(socket.close(), 'close');
}

async function startGateway(...args) {
  gateway = spawn(softmetal, ['bmc-gateway', '--standalone', '-p', `${port}`, ...args], { env });
  await gateway.waitForOutput(/"ready"/);
}

const patch = async (path, json) => (await redfish(path, { method: 'PATCH', json })).status;
const post = async (path, json) => (await redfish(path, { method: 'POST', json })).status;
const reset = (name, ResetType) =>
  post(`/Systems/${name}/Actions/ComputerSystem.Reset`, { ResetType });

async function redfish(
  path,
  { method = 'GET', json = undefined, login = '', ca = undefined } = {},
) {
  const response = await request(`${ca ? 'https' : 'http'}://127.0.0.1:${port}/redfish/v1${path}`, {
    dispatcher: new Agent({ connect: { ca }, pipelining: 0 }),
    method,
    headers: {
      authorization: login ? `Basic ${btoa(login)}` : undefined,
      'content-type': json && 'application/json',
    },
    body: json && JSON.stringify(json),
  });
  const text = await response.body.text();
  return { status: response.statusCode, body: text && JSON.parse(text) };
}

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  folder = new StandaloneFolder(join(host.dir, 'state'));
  env = {
    HOME: host.dir,
    SOFTMETAL_STATE_DIR: folder.stateDir,
    SOFTMETAL_LIBVIRT_URI: host.libvirtUri,
  };
  port = await freePort();
  for (const name of NAMES) {
    ipmiPorts[name] = await freePort();
    const [file, disk] = ['xml', 'img'].map((end) => join(host.dir, `${name}.${end}`));
    writeFileSync(disk, Buffer.alloc(1024 * 1024));
    writeFileSync(
      file,
      `<domain type="qemu"><name>${name}</name><memory unit="MiB">64</memory>
        <os><type machine="pc">hvm</type><boot dev="hd"/></os>
        <devices>
          <disk type="file"><source file="${disk}"/><target dev="vda"/></disk>
          <interface type="user"><model type="virtio"/></interface>
        </devices>
      </domain>`,
    );
    await host.virsh('define', file);
  }
  definitions = await dumpAll();
});

afterEach(() => gateway?.stop());

afterAll(async () => {
  if (folder) await ask(folder, 'yield');
  await host?.stop();
});

describe('in place of sushy-emulator', () => {
  test('with no auth file, anyone on loopback drives every domain', async () => {
    await startGateway();
    expect((await redfish('/Systems')).body.Members).toHaveLength(2);
    const Boot = { BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Continuous' };
    await redfish('/Systems/one', { method: 'PATCH', json: { Boot } });
    expect(await reset('one', 'On')).toBe(204);
    expect(await host.virsh('dumpxml', 'one')).toMatch(/<boot order='1'\/>[^/]*[^]*?<\/interface>/);
    await reset('one', 'ForceOff');
    expect(await host.virsh('domstate', 'one')).toBe('shut off');
    expect(gateway.output()).not.toContain('anyone');

    const second = await attempt('bmc-gateway', '--standalone', '-p', `${await freePort()}`);
    expect(second).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('already uses') });
  });

  test('a domain has firmware, RAID, sensors and subscriptions, which outlast the gateway', async () => {
    const images = await serve({ '/bios-3.1.bin': 'image', '/events': 'thanks' });
    const volumes = '/Systems/one/Storage/1/Volumes';
    try {
      await startGateway();
      const Drives = (await redfish('/Systems/one/Storage/1')).body.Drives;
      expect(await post(volumes, { RAIDType: 'RAID0', Links: { Drives } })).toBe(201);
      const Destination = `${images.url}/events`;
      expect(await post('/EventService/Subscriptions', { Destination })).toBe(201);
      const update = { ImageURI: `${images.url}/bios-3.1.bin` };
      const action = '/UpdateService/Actions/UpdateService.SimpleUpdate';
      expect(await post(action, update)).toBe(400);
      expect(await post(action, { ...update, Targets: ['/redfish/v1/Systems/one'] })).toBe(202);
      await gateway.stop();

      await startGateway();
      await eventually(async () => {
        const { Members } = (await redfish('/TaskService/Tasks?$expand=.')).body;
        expect(Members.at(-1).TaskState).toBe('Pending');
      });
      images.requests.length = 0;
      await reset('one', 'On');
      expect(await host.virsh('dumpxml', 'one')).toMatch(/>3\.1<[^]*\.raid-/);
      expect((await redfish('/Chassis/one/Sensors/Fan1')).body.Reading).toBeGreaterThan(0);
      await eventually(() => expect(images.requests.map(({ url }) => url)).toContain('/events'));
      await reset('one', 'ForceOff');
      for (const path of [volumes, '/EventService/Subscriptions']) {
        const member = (await redfish(path)).body.Members[0]['@odata.id'].replace(
          '/redfish/v1',
          '',
        );
        expect((await redfish(member, { method: 'DELETE' })).status).toBe(204);
      }
    } finally {
      images.close();
    }
  });

  test('a script for sushy-emulator needs no change', async () => {
    let downloads = 0;
    const images = await serve({
      '/os.iso': (_request, response) => response.end(Buffer.alloc(65_536, ++downloads)),
    });
    await startGateway('--debug', '--feature-set', 'full');
    const [system, Image] = ['/Systems/two', `${images.url}/os.iso`];
    const insert = (tray, json) =>
      post(`${system}/VirtualMedia/${tray}/Actions/VirtualMedia.InsertMedia`, json);
    const read = async (path) => (await redfish(system + path)).body;
    try {
      // The second insert takes the place of the first, as after the image was built again.
      expect(await insert('Cd', { Image, Inserted: true })).toBe(204);
      expect(await insert('Cd', { Image, WriteProtected: false })).toBe(204);
      expect(await insert('Floppy', { Image })).toBe(204);
    } finally {
      images.close();
    }
    expect(await patch(system, { Boot: { BootSourceOverrideTarget: 'Cd' } })).toBe(204);
    await reset('two', 'On');
    const xml = await host.virsh('dumpxml', 'two');
    await reset('two', 'ForceOff');
    const first = xml.split('<disk ').find((disk) => disk.includes("<boot order='1'/>"));
    expect(first).toContain("device='cdrom'");
    expect(readFileSync(host.path(/file='([^']+)'/.exec(first)[1]))[0]).toBe(2);

    const Boot = { BootSourceOverrideMode: 'Uefi' };
    expect(await patch(system, { Boot, IndicatorLED: 'Blinking' })).toBe(204);
    expect(await read('')).toMatchObject({
      Boot: { BootSourceOverrideMode: 'UEFI' },
      IndicatorLED: 'Blinking',
    });
    expect(await patch(`${system}/BIOS/Settings`, { Attributes: { BootMenu: 'Enabled' } })).toBe(
      204,
    );
    expect((await read('/BIOS/Settings')).Attributes).toMatchObject({
      BootMode: 'Uefi',
      BootMenu: 'Enabled',
    });
    for (const action of [
      'BIOS/Actions/Bios.ResetBios',
      ...['Cd', 'Floppy'].map((tray) => `VirtualMedia/${tray}/Actions/VirtualMedia.EjectMedia`),
    ]) {
      // As `curl -d '{}'` sends it, with a type that is not JSON.
      const url = `http://127.0.0.1:${port}/redfish/v1${system}/${action}`;
      expect((await fetch(url, { method: 'POST', body: '{}' })).status).toBe(204);
    }
    expect((await read('/BIOS/Settings')).Attributes).toEqual((await read('/BIOS')).Attributes);
    expect((await read('/VirtualMedia/Usb')).Inserted).toBe(false);

    const mac = /mac address='([^']+)'/.exec(xml)[1];
    expect((await read(`/EthernetInterfaces/${mac}`)).MACAddress).toBe(mac);
    expect((await read('/SimpleStorage/virtio')).Devices).toMatchObject([
      { CapacityBytes: 2 ** 20 },
    ]);
    expect((await redfish('/Registries/BiosAttributeRegistry.v1_0_0')).status).toBe(200);
  });

  test('emulator.conf is honoured, below the flags, and what has no effect is named', async () => {
    const config = join(host.dir, 'emulator.conf');
    const keys = [
      'LISTEN_PORT = 1',
      `LISTEN_IP = u'0.0.0.0'`,
      `ALLOWED_INSTANCES = ['${await host.virsh('domuuid', 'one')}']`,
      'IGNORE_BOOT_DEVICE = True',
      'DISABLE_POWER_OFF = True',
      "STORAGE_POOL = 'default'",
    ];
    writeFileSync(config, keys.map((key) => `SUSHY_EMULATOR_${key}\n`).join(''));
    await startGateway('--config', config);
    expect(gateway.output()).toContain(`${config}:6: SUSHY_EMULATOR_STORAGE_POOL is ignored`);
    expect(gateway.output()).toContain(`anyone who can reach 0.0.0.0 port ${port}`);
    expect((await redfish('/Systems')).body.Members).toHaveLength(1);
    expect(await reset('two', 'On')).toBe(404);
    expect((await redfish('/Systems/one/VirtualMedia/Cd')).body.VerifyCertificate).toBe(false);

    await patch('/Systems/one', { Boot: { BootSourceOverrideTarget: 'Pxe' } });
    await reset('one', 'On');
    expect((await host.virsh('dumpxml', 'one')).match(/<boot [^>]*>/g)).toEqual([
      "<boot dev='fd'/>",
    ]);
    expect([await reset('one', 'ForceOff'), await host.virsh('domstate', 'one')]).toEqual([
      400,
      'running',
    ]);
    await host.virsh('destroy', 'one');
  });

  test('an emulator.conf with code in it is refused, and is not run', async () => {
    const [config, proof] = ['code.conf', 'proof'].map((name) => join(host.dir, name));
    writeFileSync(config, `SUSHY_EMULATOR_AUTH_FILE = open('${proof}', 'w').name\n`);
    const result = await execa(softmetal, ['bmc-gateway', '--standalone'], {
      env: { ...env, SUSHY_EMULATOR_CONFIG: config },
      reject: false,
    });
    expect(result).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(`${config}:1: SUSHY_EMULATOR_AUTH_FILE: `),
    });
    expect(existsSync(proof)).toBe(false);
  });

  test('beyond loopback, that is worth a warning', async () => {
    await startGateway('-i', host.testAddress);
    expect(gateway.output()).toContain(`anyone who can reach ${host.testAddress}`);
  });

  test("it takes an htpasswd file and the user's certificate", async () => {
    const { cert, key } = await ownCertificate(host.dir);
    const users = join(host.dir, 'htpasswd');
    writeFileSync(users, `ann:${hashSync('a:b', 4).replace('$2b$', '$2y$')}\n`);
    await startGateway('--auth-file', users, '--ssl-certificate', cert, '--ssl-key', key);
    const statusAs = async (login) =>
      (await redfish('/Systems/two', { login, ca: readFileSync(cert) })).status;
    expect(await statusAs('ann:a:b')).toBe(200);
    for (const login of ['', 'ann:a', 'bob:a:b']) expect(await statusAs(login)).toBe(401);
  });

  test.each([
    [['--standalone', '--auth-file', '/nonexistent'], 'cannot read /nonexistent'],
    [['--standalone', '--redfish-port', '1'], 'does not go with --standalone'],
    [['--config', 'emulator.conf'], '--config needs --standalone'],
    [['--auth-file', 'users'], '--auth-file needs --standalone'],
  ])('%j exits 2', async (args, cause) => {
    const { exitCode, stderr } = await attempt('bmc-gateway', ...args);
    expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(cause) });
  });
});

describe('as a bad BMC', () => {
  const run = async (...args) => (await execa(softmetal, args, { env })).stdout;

  test("it has a vendor's identity, quirks, faults, cables and a trace", async () => {
    await startGateway('--vendor', 'hpe', '--quirks', 'dvd-only', '--power-on-delay', '2s');
    expect((await redfish('/')).body.Vendor).toBe('HPE');
    expect((await redfish('/Managers/one/VirtualMedia/2')).body.MediaTypes).toEqual(['DVD']);

    await run('fault', 'add', 'one', '--on', 'power', '--status', '503');
    expect(await run('fault', 'list')).toMatch(/^one .*503/m);
    expect([await reset('one', 'On'), await reset('two', 'ForceOff')]).toEqual([503, 204]);
    expect(await run('fault', 'clear')).toBe('1 fault cleared');

    const [, mac] = /mac address='([^']+)'/.exec(definitions[0]);
    await run('link', 'one', mac, 'down');
    const system = async () => (await redfish('/Systems/one')).body;
    expect(await reset('one', 'On')).toBe(204);
    expect(await system()).toMatchObject({ Manufacturer: 'HPE', PowerState: 'PoweringOn' });
    await eventually(async () => expect((await system()).PowerState).toBe('On'));
    const xml = await host.virsh('dumpxml', 'one');
    await host.virsh('destroy', 'one');
    await run('link', 'one', mac, 'up');
    expect(xml).toContain("<entry name='manufacturer'>HPE</entry>");
    expect(xml).toContain("<link state='down'/>");

    const lines = [
      /200 .*VirtualMedia\/2 \[quirk: dvd-only\]/,
      /503 .*ComputerSystem.Reset {"ResetType":"On"} \[fault: 503 on power\]/,
      /204 .*ComputerSystem.Reset/,
      /200 .*GET \/redfish\/v1\/Systems\/one \(x\d+\)/,
      /=> Booting/,
    ];
    expect(await run('trace', 'one')).toMatch(
      new RegExp(lines.map(({ source }) => source).join('[^]*')),
    );
  });

  test.each([
    [['bmc-gateway', '--standalone', '--quirks', 'slow'], 'etag-required'],
    [['bmc-gateway', '--standalone', '--vendor', 'acme'], 'supermicro'],
    [['fault', 'add', 'one', '--on', 'any', '--status', '200'], 'from 400 to 599'],
  ])('%j is refused with the choices', async (args, choice) => {
    const { exitCode, stderr } = await attempt(...args);
    expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(choice) });
  });
});

describe('in place of virtualbmc', () => {
  test('add records a BMC, and keeps its password to itself', async () => {
    const add = (name) =>
      vbmc('add', name, '--address=127.0.0.1', `--port=${ipmiPorts[name]}`, '--password', PASSWORD);
    await Promise.all(NAMES.map(add));
    expect((await vbmc('list')).split('\n')).toEqual([
      '+-------------+--------+-----------+-------+',
      '| Domain name | Status | Address   |  Port |',
      '+-------------+--------+-----------+-------+',
      `| one         | down   | 127.0.0.1 | ${ipmiPorts.one} |`,
      `| two         | down   | 127.0.0.1 | ${ipmiPorts.two} |`,
      '+-------------+--------+-----------+-------+',
    ]);
    expect(JSON.parse(await vbmc('show', 'one', '-f', 'json'))).toEqual(
      expect.arrayContaining([
        { Property: 'password', Value: '***' },
        { Property: 'port', Value: ipmiPorts.one },
        { Property: 'username', Value: 'admin' },
      ]),
    );
    const search = await execa('grep', ['-rF', 's3cret', folder.stateDir], { reject: false });
    expect(search.exitCode).toBe(1);
  });

  test.each([
    [['add', 'one'], 1, 'one already has a BMC'],
    [['add', 'ghost'], 1, 'there is no domain ghost'],
    [['add', 'ghost', '--password', 'x'.repeat(21)], 2, '1 to 20 bytes, not 21'],
    [['show', '../one'], 1, '../one has no BMC'],
  ])('%j exits %i', async (args, exitCode, cause) => {
    const result = await attempt('vbmc', ...args);
    expect(result).toMatchObject({ exitCode, stderr: expect.stringContaining(cause) });
  });

  test('start fails with the cause for some names, and has the others listening', async () => {
    const release = await holdUdp(ipmiPorts.two);
    const { exitCode, stderr } = await attempt('vbmc', 'start', 'ghost', 'two', 'one');
    await release();
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/ghost has no BMC.*\n.*BMC of two: .*EADDRINUSE/);
    await expect(holdUdp(ipmiPorts.one)).rejects.toThrow('EADDRINUSE');
    expect(await statuses()).toBe('running\ndown');

    await ipmitool('one', 'power on');
    expect(await host.virsh('domstate', 'one')).toBe('running');
    await expect(ipmitool('one', 'power off', 'password')).rejects.toThrow(/establish/);
    await ipmitool('one', 'power off');
  });

  test('a gateway with Redfish takes the BMCs over, with one model for both protocols', async () => {
    const background = await gatewayPid();
    await startGateway();
    await ended(background);
    await vbmc('start', 'two');
    await ipmitool('two', 'chassis bootdev pxe');
    expect((await redfish('/Systems/two')).body.Boot.BootSourceOverrideTarget).toBe('Pxe');
    expect(await ipmitool('one', 'power status')).toBe('Chassis Power is off');
  });

  test('started BMCs return after a gateway was killed, and it ends with the last', async () => {
    await vbmc('start', 'one');
    const killed = await gatewayPid();
    process.kill(killed, 'SIGKILL');
    await ended(killed);
    expect(await statuses()).toBe('down\ndown');

    await vbmc('start', 'one');
    expect(await ipmitool('two', 'chassis bootparam get 5')).toContain('Force PXE');
    const background = await gatewayPid();
    await host.stopLibvirtd();
    await vbmc('stop', 'one');
    await (
      await holdUdp(ipmiPorts.one)
    )();
    await host.startLibvirtd();
    expect(await statuses()).toBe('down\nrunning');
    await vbmc('delete', ...NAMES);
    await ended(background);
    expect(await vbmc('list', '-f', 'json')).toBe('[]');
  });

  test("the defaults are vbmc's, and its address takes IPv4 too", async () => {
    await vbmc('add', 'one', `--port=${ipmiPorts.one}`);
    await vbmc('start', 'one');
    expect(await vbmc('list', '-f', 'value')).toBe(`one running :: ${ipmiPorts.one}`);
    expect(await ipmitool('one', 'power status', 'password')).toBe('Chassis Power is off');
    await vbmc('delete', 'one');
  });

  test("virtualbmc's BMCs are imported once, after vbmcd has stopped", async () => {
    const home = join(host.dir, '.vbmc');
    const save = (name, ...lines) => {
      mkdirSync(join(home, 'conf', name), { recursive: true });
      const common = [
        '[VirtualBMC]',
        'username = admin',
        `password = ${PASSWORD}`,
        'address = 127.0.0.1',
      ];
      const all = [
        ...common,
        `libvirt_uri = ${host.libvirtUri}`,
        `domain_name = ${name}`,
        ...lines,
      ];
      writeFileSync(join(home, 'conf', name, 'config'), all.join('\n'));
    };
    save('one', `port = ${ipmiPorts.one}`, 'active = True');
    save('two', `port = ${ipmiPorts.two}`, 'active = False');
    save('broken', 'port = none');
    writeFileSync(join(home, 'virtualbmc.conf'), `[default]\nconfig_dir=${home}/conf/\n`);
    const daemon = execa('sleep', ['infinity'], { argv0: 'vbmcd', reject: false });
    writeFileSync(join(home, 'master.pid'), `${daemon.pid}`);
    const early = await attempt('vbmc', 'list').finally(() => daemon.kill());
    expect(early).toMatchObject({
      stdout: '',
      stderr: expect.stringContaining('vbmcd is running'),
    });
    await daemon;

    // Redfish is kept from the domain, and its IPMI port is not.
    const config = join(host.dir, 'nobody.conf');
    writeFileSync(config, 'SUSHY_EMULATOR_ALLOWED_INSTANCES = []');
    await startGateway('--config', config);
    expect(await ipmitool('one', 'power status')).toBe('Chassis Power is off');
    expect((await redfish('/Systems/one')).status).toBe(404);
    const flags = [
      '-f',
      'json',
      '--noindent',
      '-c',
      'Status',
      '--sort-column',
      'Domain name',
      '--sort-descending',
    ];
    expect(await attempt('vbmc', '--no-daemon', 'list', ...flags)).toMatchObject({
      stdout: '[{"Status": "down"}, {"Status": "running"}]',
      stderr: expect.stringContaining(`${home}/conf/broken/config:7: port: `),
    });

    await vbmc('delete', ...NAMES);
    save('broken', 'port = 6230');
    expect(await vbmc('list', '-f', 'value')).toBe('broken down 127.0.0.1 6230');
    expect(readdirSync(join(home, 'conf'))).toEqual(['broken', ...NAMES]);
  });
});

test("no definition has changed, and no file is a fleet gateway's", async () => {
  expect(await dumpAll()).toEqual(definitions);
  expect(readdirSync(folder.stateDir)).toEqual(['standalone']);
});

test("beside a fleet's gateway, it leaves that one's settings and guests alone", async () => {
  const fleet = await gatewayFor(host);
  expect(fleet.stateDir).toBe(folder.stateDir);
  const machine = await defineMachine(host, fleet.key, { name: 'marked' });
  await Promise.all([fleet.start(), startGateway()]);
  try {
    const Boot = { BootSourceOverrideTarget: 'Hdd', BootSourceOverrideEnabled: 'Continuous' };
    await eventually(() => fleet.redfish(machine, 'PATCH', { Boot }));
    await fleet.reset(machine, 'On');
    const firstRun = await host.virsh('domid', 'marked');
    await eventually(() =>
      expect(readFileSync(machine.serialLog, 'latin1')).toMatch(/(#DISK#[^]*){3}/),
    );
    expect(await host.virsh('domid', 'marked')).toBe(firstRun);
    expect((await redfish('/Systems/marked')).body).toMatchObject({
      PowerState: 'On',
      Boot: { BootSourceOverrideEnabled: 'Disabled' },
    });
  } finally {
    await fleet.process.stop();
  }
});
