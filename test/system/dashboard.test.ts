/**
 * The HTTP API, and the pages in Chromium, with a real guest on another host and simulated hosts beside
 * it. The tests run in order.
 */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import Ajv from 'ajv/dist/2020';
import { execa } from 'execa';
import { chromium } from 'playwright-core';
import WebSocket from 'ws';
import { stringify } from 'yaml';
import { eventually, freePort, softmetal, spawn } from '@softmetal/rig';
import { dashboardFiles } from '@softmetal/state-folder';
import { fleet, smallSet } from './cli.fixture';
import { startCluster } from './cluster.fixture';

const MACHINE = '/namespaces/default/machines/lab-node-0';
const HOSTILE = '<svg onload=alert()>';
const SLOW = { timeoutMs: 90_000 };

let cluster, host, dashboard, port, access, browser, page;
const simulator = [];
const complaints = [];

/** A boot sector that prints "~" on the serial port, and then echoes each key of the keyboard or byte of that port, plus one. */
function echoingDisk() {
  const [data, status] = [
    [0xba, 0xf8, 0x03],
    [0xba, 0xfd, 0x03],
  ];
  const prompt = [...data, 0xb0, 0x7e, 0xee];
  const answer = [...data, 0xfe, 0xc0, 0xee];
  const fromPort = [...status, 0xec, 0xa8, 0x01, 0x74, 4 + answer.length, ...data, 0xec, ...answer];
  const fromKeyboard = [
    0xb4,
    0x01,
    0xcd,
    0x16,
    0x74,
    4 + answer.length,
    0xb4,
    0x00,
    0xcd,
    0x16,
    ...answer,
  ];
  // Between rounds it halts until the timer's next tick, which leaves the cores to the browser.
  const loop = [0xf4, ...fromPort, ...fromKeyboard];
  // With this vector, the firmware's own timer takes no byte from the serial port.
  const plainTimer = [
    0x31, 0xc0, 0x8e, 0xd8, 0xfa, 0xc7, 0x06, 0x20, 0x00, 0x00, 0x7d, 0xa3, 0x22, 0x00, 0xfb,
  ];
  const disk = Buffer.alloc(2 ** 20);
  disk.set([...plainTimer, ...prompt, ...loop, 0xeb, -(loop.length + 2) & 0xff]);
  disk.set([0x50, 0xb0, 0x20, 0xe6, 0x20, 0x58, 0xcf], 0x100);
  disk.set([0x55, 0xaa], 510);
  return disk;
}

async function api(path, { token = access.token, json = undefined, ...init } = {}) {
  const response = await fetch(`${access.url}api/v1${path}`, {
    ...(json && { method: 'POST', body: JSON.stringify(json) }),
    ...init,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...init.headers },
  });
  return { status: response.status, body: await response.json() };
}

async function watch(headers = {}, token = access.token) {
  const sent = request(`${access.url}api/v1/watch`, {
    headers: { authorization: `Bearer ${token}`, ...headers },
  });
  const [response] = await once(sent.end(), 'response');
  let text = '';
  response.on('data', (chunk) => (text += chunk)).on('error', () => undefined);
  const events = () =>
    [...text.matchAll(/^event: (.*)\nid: (.*)\ndata: (.*)\n\n/gm)].map(([, event, id, data]) => ({
      event,
      id,
      ...JSON.parse(data),
    }));
  await eventually(() => expect(events().map(({ event }) => event)).toContain('synced'));
  return { response, events };
}

function socketTo(kind, token, options = {}) {
  const url = `ws://127.0.0.1:${port}/api/v1${MACHINE}/${kind}`;
  const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` }, ...options });
  const received = { text: '' };
  socket.on('message', (bytes) => (received.text += bytes.toString('latin1')));
  return { socket, received };
}

const startDashboard = async () =>
  (dashboard = await cluster.startService('dashboard', '--dashboard-port', `${port}`));
const open = (path, token = access.token) =>
  page.goto(`${access.url}${path}#token=${encodeURIComponent(token)}`);
const button = (name, within = page) => within.getByRole('button', { name, exact: true });
const sees = (text, within = page) => within.getByText(text).first().waitFor();
const terminalText = () => page.locator('.xterm-rows').innerText();

const farm = (replicas, more = {}) =>
  fleet('farm', {
    bmc: { credentials: { username: 'admin', password: HOSTILE } },
    hostSelector: { matchLabels: { 'softmetal.dev/simulated': 'true' } },
    machineSets: [
      smallSet({
        replicas,
        vcpus: 4,
        cpuPolicy: 'dedicated',
        cloudInit: 'password: hunter2',
        ...more,
      }),
    ],
  });

beforeAll(async () => {
  cluster = await startCluster();
  port = await freePort();
  const env = {
    ...cluster.env,
    SOFTMETAL_STATE_DIR: join(cluster.dir, 'simulator'),
    SOFTMETAL_REDFISH_PORT: `${await freePort()}`,
  };
  simulator.push(spawn(softmetal, ['host-agent', '--simulate', '2'], { env }));
  simulator.push(
    spawn(softmetal, ['bmc-gateway', '--simulator', '--agent-port', `${await freePort()}`], {
      env,
    }),
  );
  [host] = await Promise.all([cluster.addHost('hv1'), startDashboard()]);
  access = await cluster.get('dashboard');
  browser = await chromium.launch({
    executablePath: (await execa`sh -c ${'command -v chromium'}`).stdout,
  });
  page = await browser.newPage();
  page.setDefaultTimeout(40_000);
  page
    .on('pageerror', ({ message }) => complaints.push(message))
    .on('dialog', () => complaints.push('a script ran'));
  page.on(
    'console',
    (line) => /Content Security Policy/.test(line.text()) && complaints.push(line.text()),
  );
  page.on(
    'request',
    (sent) => /^(data:|http:\/\/127\.0\.0\.1:)/.test(sent.url()) || complaints.push(sent.url()),
  );
});
afterEach(() => expect(complaints.splice(0)).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await Promise.all(simulator.map((service) => service.stop()));
  await cluster?.stop();
});

test('an empty cluster offers a first fleet, whose editor marks errors and previews', async () => {
  await page.goto(access.url);
  await page.getByLabel('Token', { exact: true }).fill('wrong');
  await page.keyboard.press('Enter');
  await sees('That token is wrong');
  await open('');
  await page.getByRole('link', { name: 'Create a first fleet' }).click();
  expect(page.url()).toBe(`${access.url}fleets/new`);
  await sees('lab-worker-1');

  const editor = page.getByLabel("The fleet's file");
  const lab = fleet('lab', { machineSets: [smallSet({ vnc: true, selfTest: 'none' })] });
  await editor.fill(stringify(lab).replace('256Mi', 'lots'));
  await sees(/^Line.9$/);
  await sees('spec.machineSets[0].memory');
  expect(await page.locator('.cm-lintRange-error').innerText()).toContain('lots');
  await editor.fill(stringify(lab));
  await sees('lab-node-0', page.getByRole('region', { name: 'What applying would do' }));
  await button('Apply').click();
  await sees('1 of 1 machine ready');

  const [, disk] = /<source file='([^']+)'/.exec(await host.virsh('dumpxml', 'lab-node-0'));
  writeFileSync(`${host.dir}/disk`, echoingDisk());
  await host.run('qemu-img', ['convert', '-n', '-O', 'qcow2', `${host.dir}/disk`, disk]);
});

describe('the API', () => {
  test('applies a manifest, and lists what `get -o json` lists, page by page', async () => {
    const apply = (query, manifest) =>
      api(`/fleets${query}`, { method: 'POST', body: stringify(manifest) });
    expect((await apply('?dryRun=true', farm(5))).body.added).toHaveLength(5);
    expect((await api('/namespaces/default/fleets/farm')).status).toBe(404);
    expect((await apply('', farm(5))).body.fleets).toMatchObject([
      { name: 'farm', result: 'created' },
    ]);
    await cluster.apply(farm(5), '--wait');
    expect(await apply('', farm(5, { firmware: 'uefi' }))).toMatchObject({
      body: { problems: [{ field: 'spec.machineSets[0].firmware', line: expect.any(Number) }] },
    });

    const first = (await api('/machines?limit=4')).body;
    const second = (await api(`/machines?continue=${encodeURIComponent(first.continue)}`)).body;
    expect([...first.items, ...second.items]).toEqual((await cluster.get('machines')).items);
    expect((await api('/hosts?labelSelector=!softmetal.dev/simulated')).body.items).toMatchObject([
      { name: 'hv1' },
    ]);
  });

  test.each([
    [`${MACHINE}/power`, { json: { action: 'up' } }, 400, /^action: /],
    [`${MACHINE}/power?dryRun=true`, { json: { action: 'on' } }, 400, /no dry run/],
    ['/namespaces/default/machines/none/power', { json: { action: 'on' } }, 404, /no machine none/],
    ['/machines?labelSelector=a=(', {}, 400, /^labelSelector: /],
    ['/fleets?dryrun=true', { method: 'POST', body: stringify(farm(0)) }, 400, /"dryrun"/],
    ['/export/ironic?fleet=none', {}, 404, /no fleet none/],
    ['/wipe', { json: {} }, 400, /give machines/],
    ['/fleets', { method: 'POST', body: '#'.repeat(2 ** 20 + 1) }, 413, /too large/],
    [
      '/fleets',
      { method: 'POST', headers: { origin: 'http://other.example' } },
      403,
      /another site/,
    ],
  ])('refuses a bad request to %s', async (path, init, status, message) => {
    expect(await api(path, init)).toMatchObject({
      status,
      body: { message: expect.stringMatching(message) },
    });
  });

  test('exports what the command line exports', async () => {
    for (const [format, query = '', ...flags] of [
      ['baremetalhosts'],
      ['ironic', 'driver=ipmi&fleet=lab', '--driver=ipmi', '--fleet=lab'],
    ]) {
      const printed = await cluster.run('export', format, '-o', 'json', ...flags);
      expect((await api(`/export/${format}?${query}`)).body).toEqual(JSON.parse(printed));
    }
    const posted = await api('/export/baremetalhosts', {
      method: 'POST',
      body: stringify(farm(5)),
    });
    expect(posted).toEqual(await api('/export/baremetalhosts'));
  });

  test('answers a client that offers HTTP/2', async () => {
    const [header, url] = [
      `Authorization: Bearer ${access.token}`,
      `${access.url}api/v1${MACHINE}/power`,
    ];
    const { stdout } = await execa`curl -sS --http2 -H ${header} -d {"action":"off"} ${url} ${url}`;
    expect(stdout).toBe('{"power":"Off"}'.repeat(2));
  });

  test('describes itself truly, and no route answers without the right token', async () => {
    const { paths } = (await api('/openapi.json')).body;
    const ajv = new Ajv({ strict: false, validateFormats: false });
    for (const path of ['/fleets', '/machines', '/hosts']) {
      const { schema } = paths[path].get.responses[200].content['application/json'];
      expect(ajv.validate(schema, (await api(path)).body) || ajv.errorsText()).toBe(true);
    }
    for (const [template, operations] of [
      ...Object.entries(paths),
      ['/openapi.json', { get: {} }],
    ]) {
      const path = template.replace('{namespace}', 'default').replace(/\{\w+\}/g, 'lab-node-0');
      for (const method of Object.keys(operations).map((name) => name.toUpperCase())) {
        expect([path, (await api(path, { method, token: '' })).status]).toEqual([path, 401]);
        if (method === 'GET' && !/credentials|backup|export/.test(path)) continue;
        expect([path, (await api(path, { method, token: access.readOnlyToken })).status]).toEqual([
          path,
          403,
        ]);
      }
    }
    expect(JSON.stringify(await api('/fleets'))).toContain('hunter2');
    expect(JSON.stringify(await api('/fleets', { token: access.readOnlyToken }))).not.toContain(
      'hunter2',
    );

    const [rebound] = await once(
      request(access.url, { headers: { host: 'other.example' } }).end(),
      'response',
    );
    expect(rebound.resume().statusCode).toBe(403);
    await expect(once(socketTo('console', 'wrong').socket, 'open')).rejects.toThrow('401');
    const foreign = socketTo('console', access.token, { origin: 'http://other.example' });
    await expect(once(foreign.socket, 'open')).rejects.toThrow('403');
  });

  test('resumes a watch with what it has missed, and with nothing else', async () => {
    const first = await watch({}, access.readOnlyToken);
    first.response.destroy();
    const before = first.events();
    expect(before.filter(({ event }) => event === 'machine')).toHaveLength(6);
    expect(JSON.stringify(before)).not.toContain('hunter2');

    await api('/namespaces/default/machines/farm-node-0/power', { json: { action: 'on' } });
    await cluster.apply(farm(4), '--wait');
    const second = await watch({ 'last-event-id': before.at(-1).id });
    second.response.destroy();
    const names = new Map(before.map(({ key, object }) => [key, object?.name]));
    const machines = second
      .events()
      .filter(({ event }) => event === 'machine' || event === 'reset');
    expect(
      Object.fromEntries(
        machines.map(({ key, object }) => [names.get(key), object?.power ?? 'gone']),
      ),
    ).toEqual({
      'farm-node-0': 'On',
      'farm-node-4': 'gone',
    });
  });
});

test("a host's map names the holder of each core", async () => {
  const [{ host: name, cpus }] = (await cluster.get('machines')).items;
  await open(`hosts/${name}`);
  await page.getByRole('img', { name: `CPUs ${cpus[0]},${cpus[1]}: farm-node-0` }).waitFor();
});

test('machines are searched and switched together, and a wipe asks first', async () => {
  await open('machines');
  await page.getByLabel('Search machines').fill('farm');
  await sees('4 machines');
  expect(page.url()).toContain('q=farm');
  await page.getByLabel('Select all').press('Space');
  await button('Power on').press('Enter');
  await page.getByLabel('Filter by power').selectOption('On');
  await sees('4 machines, 4 selected');

  await button('Wipe').click();
  const dialog = page.getByRole('dialog');
  await sees('farm-node-0, farm-node-1, farm-node-2, farm-node-3', dialog);
  await button('Wipe 4 machines', dialog).click();
  await sees(/^0 machines$/);
});

test("a machine's page sets the boot device and a fault, shows the trace, and keeps text as text", async () => {
  await open('machines/default/farm-node-0');
  await page.getByLabel('Boot from').selectOption('disk, always');
  await eventually(async () =>
    expect(await cluster.run('boot', 'farm-node-0')).toBe('disk, always'),
  );
  await cluster.run('boot', 'farm-node-0', 'cd');
  await eventually(async () =>
    expect(await page.getByLabel('Boot from').inputValue()).toBe('cd, next boot only'),
  );
  await page.getByLabel('CD image').fill(`${access.url}icon.svg?signature=hunter2`);
  await button('Insert CD').click();
  await button('Eject CD').waitFor();
  expect(await cluster.run('media', 'farm-node-0')).toContain('cd: http');
  const settings = '/namespaces/default/machines/farm-node-0/settings';
  const { body } = await api(settings, { token: access.readOnlyToken });
  expect(body.media.cd.url).toBe(`${access.url}icon.svg`);
  await button('Show password').click();
  await sees(HOSTILE);

  await button('Add fault').click();
  await sees('503 on power');
  await page.getByRole('tab', { name: 'Trace' }).click();
  await cluster.run('power', 'farm-node-0', 'on');
  await sees('Booted icon.svg from cd');
});

test('a fleet has snapshots, and a machine that does not fit says why for each host', async () => {
  await open('fleets/default/farm/snapshots');
  await page.getByLabel('Name of a new snapshot').fill('clean');
  await page.getByLabel('Power off machines that run').check();
  await button('Create').click();
  await page.getByRole('row', { name: /clean.*Ready.*4 machines/ }).waitFor();

  const huge = fleet('huge', { machineSets: [smallSet({ memory: '9Ti' })] });
  await expect(cluster.apply(huge)).rejects.toThrow('is not placed');
  await open('');
  await page
    .getByRole('region', { name: 'Needs attention' })
    .getByRole('link', { name: 'huge-node-0' })
    .click();
  await page.getByRole('row', { name: /hv1.*InsufficientMemory/ }).waitFor();
  await page.getByRole('row', { name: /sim-0.*is simulated/ }).waitFor();
  expect((await api('/export/vnodes?fleet=huge')).body.message).toMatch(
    /^huge-node-0 is not placed/,
  );
  expect((await api('/export/vnodes?fleet=huge&partial=true')).body).toEqual({ vnodes: [] });
});

test('a hidden tab gives up its watch, and catches up when it is shown', async () => {
  const setHidden = (value) =>
    page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'))`);
  await open('hosts/sim-1');
  await button('Cordon').waitFor();
  const ended = page.waitForEvent('requestfailed', (sent) => sent.url().endsWith('/watch'));
  await setHidden(true);
  await ended;
  await api('/hosts/sim-1/cordon', { json: { cordoned: true } });
  await setHidden(false);
  await button('Uncordon').waitFor();
});

test('a fleet is deleted after a question that names its machines', async () => {
  await open('fleets/default/farm');
  await button('Delete').click();
  await sees('farm-node-3', page.getByRole('dialog'));
  await button('Delete the fleet farm').click();
  await page.waitForURL(access.url);
  await page.getByRole('link', { name: 'farm', exact: true }).waitFor({ state: 'detached' });
});

test("a real guest's console goes both ways, and stays attached over a power cycle", async () => {
  await open('machines/default/lab-node-0/console');
  await sees('Attached');
  for (const [action, typed, answer] of [
    ['Power on', 'HAL', 'IBM'],
    ['Power cycle', 'abc', 'bcd'],
  ]) {
    await button(action).click();
    await sees(action === 'Power on' ? 'Powered on' : 'Power-cycled');
    await eventually(async () => expect((await terminalText()).trim()).toMatch(/~$/), SLOW);
    await page.locator('.xterm').click();
    await page.keyboard.type(typed);
    await eventually(async () => expect(await terminalText()).toContain(answer));
  }
});

test('its screen is shown and takes keys, also after a power cycle, but not from the read-only token, and a stalled viewer holds up nobody', async () => {
  const serial = socketTo('console', access.readOnlyToken);
  const isLit = () =>
    page
      .locator('.display canvas')
      .last()
      .evaluate((canvas) => {
        const { data } = canvas
          .getContext('2d')
          .getImageData(0, 0, canvas.width || 1, canvas.height || 1);
        return data.some((value, index) => index % 4 === 0 && value > 100);
      });
  async function typeOnScreen(text) {
    await eventually(async () => expect(await isLit()).toBe(true), SLOW);
    await page.locator('.display canvas').click();
    await page.keyboard.type(text, { delay: 50 });
  }

  await page.getByRole('tab', { name: 'Screen' }).click();
  await typeOnScreen('ax');
  await eventually(() => expect(serial.received.text).toContain('by'));
  await cluster.run('power', 'lab-node-0', 'cycle');
  await eventually(() => expect(serial.received.text).toMatch(/by[^]*~$/), SLOW);
  await sees('Attached');
  await typeOnScreen('km');
  await eventually(() => expect(serial.received.text).toMatch(/ln$/));

  // A client of the read-only token sends a key to the screen and a byte to the port. Then the page types.
  const screen = socketTo('screen', access.readOnlyToken);
  await eventually(() => expect(screen.received.text).toContain('RFB'));
  screen.socket.send(Buffer.from('RFB 003.008\n\x01\x00'));
  for (const isDown of [1, 0]) screen.socket.send(Buffer.of(4, isDown, 0, 0, 0, 0, 0, 0x71));
  screen.socket.send(Buffer.of(3, 0, 0, 0, 0, 0, 0, 99, 0, 99));
  serial.socket.send(Buffer.from('q'));
  await eventually(() => expect(screen.received.text.length).toBeGreaterThan(10_000));
  await typeOnScreen('s');
  await eventually(() => expect(serial.received.text).toMatch(/lnt$/));

  // That client stops reading, and asks for whole screens until the dashboard has stopped reading its gateway too.
  screen.socket.pause();
  await eventually(async () => {
    screen.socket.send(Buffer.of(3, 0, 0, 0, 0, 0, 9, 0, 9, 0));
    const { stdout } = await execa`ss -Htn`;
    expect(stdout.match(/^ESTAB +\d{5,} /gm)?.length).toBeGreaterThan(1);
  }, SLOW);
  await typeOnScreen('u');
  await eventually(() => expect(serial.received.text).toMatch(/lntv$/));
  const picture = () => page.locator('.display canvas').evaluate((canvas) => canvas.toDataURL());
  const before = await picture();
  // The cursor blinks.
  await eventually(async () => expect(await picture()).not.toBe(before));
  for (const { socket } of [serial, screen]) socket.terminate();
  await cluster.run('power', 'lab-node-0', 'off');
});

test('a lost connection is shown and heals, and a replaced token ends the session', async () => {
  await page.setViewportSize({ width: 380, height: 700 });
  await open('', access.readOnlyToken);
  await page.getByRole('region', { name: 'Cell 1' }).first().waitFor();
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(380);
  const { x, width } = await button('Log out').boundingBox();
  expect(x + width).toBeLessThanOrEqual(380);
  const badge = page.getByRole('region', { name: 'Fleets' }).getByText('Waiting');
  expect(await badge.evaluate((text) => text.scrollWidth - text.clientWidth)).toBe(0);

  await dashboard.stop();
  await sees('The connection is lost');
  await cluster.run('delete', 'fleet', 'huge', '--wait');
  await startDashboard();
  await page
    .getByText(/The connection is lost|huge/)
    .first()
    .waitFor({ state: 'detached' });

  // A token that loses its rights loses its streams too.
  const { socket } = socketTo('console', access.token);
  await once(socket, 'open');
  writeFileSync(dashboardFiles(cluster.env.SOFTMETAL_STATE_DIR).readOnlyToken, access.token);
  await once(socket, 'close');
  await sees('has been replaced');

  await open('');
  const ended = [
    once((await watch()).response, 'error'),
    once(socketTo('console', access.token).socket, 'close'),
  ];
  await page.getByRole('region', { name: 'Fleets' }).waitFor();
  await cluster.run('rotate', '--dashboard-token');
  await Promise.all(ended);
  await sees('has been replaced');
  expect((await api('/fleets')).status).toBe(401);
});

test('beyond loopback it speaks only TLS', async () => {
  const other = await freePort();
  await cluster.startService(
    'dashboard',
    '--dashboard-bind',
    '0.0.0.0',
    '--dashboard-port',
    `${other}`,
  );
  const { stdout } = await execa`curl -sSki https://127.0.0.1:${other}/`;
  expect(stdout).toMatch(/content-security-policy: default-src 'none'; script-src 'self';/);
  await expect(fetch(`http://127.0.0.1:${other}/`)).rejects.toThrow();
});
