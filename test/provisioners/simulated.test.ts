/** The steps of docs/guides/scale.md: unchanged provisioners take 100 simulated machines through their life. */
import pLimit from 'p-limit';
import { parse } from 'yaml';
import { blockOf, eventually } from '@softmetal/rig';
import { startIronic } from './ironic.fixture';
import { startLab, STEP_MS } from './lab.fixture';
import { canRunMetal3, startMetal3 } from './metal3.fixture';
import { startOldIronic } from './old-ironic.fixture';

import.meta.jest.setTimeout(8 * STEP_MS);

const COUNT = Number(process.env.SOFTMETAL_SIMULATED_MACHINES ?? 100);
/** Both Ironics are one process with SQLite here, which fails under many more at once. */
const AT_ONCE = 20;

let lab;

/** With Ironic's default time-out, since the other tests' heartbeats would swamp it a hundredfold. */
const startNewIronic = () => startIronic(lab, { heartbeatTimeout: 300 });

function fleet() {
  const manifest = parse(blockOf('scale', 'kind: Fleet'));
  manifest.spec.machineSets[0].replicas = COUNT;
  return manifest;
}

beforeEach(async () => {
  lab = await startLab();
  await lab.host.stopLibvirtd();
  await lab.host.run('sh', ['-c', blockOf('scale', 'ip address add').replace('sudo ', '')]);
});
afterEach(() => lab?.host.stop());

/** Prints the time that the work took, and how much of the processors each side has used. */
async function measured(name, work) {
  const cpuSeconds = async (pattern) => {
    const { stdout } = await lab.host.run('pgrep', ['--full', pattern], { reject: false });
    const pids = stdout.split('\n').filter(Boolean);
    const stats = await lab.host.run(
      'cat',
      ['/dev/null', ...pids.map((pid) => `/proc/${pid}/stat`)],
      { reject: false },
    );
    const ticks = stats.stdout
      .split('\n')
      .flatMap((line) => line.replace(/.*\) /, '').split(' ').slice(11, 15));
    return ticks.reduce((sum, each) => sum + Number(each), 0) / 100;
  };
  const sides = {
    softmetal: `${lab.host.dir}/state`,
    Ironic: 'ironic.*cmd',
    operator: 'webhook-port',
  };
  const read = () => Promise.all(Object.values(sides).map(cpuSeconds));
  const [startedAtMs, before] = [Date.now(), await read()];
  await work();
  const used = (await read()).map(
    (now, i) => `${Object.keys(sides)[i]} ${Math.round(now - before[i])} s`,
  );
  const seconds = Math.round((Date.now() - startedAtMs) / 1000);
  process.stderr.write(`${name}: ${COUNT} machines in ${seconds} s. CPU: ${used.join(', ')}\n`);
}

async function expectDeployed(names) {
  for (const name of names.filter((_, index) => index < 3 || index % 10 === 0)) {
    const { events } = JSON.parse(await lab.run('trace', name, '-o', 'json'));
    expect(events.at(-1).message).toMatch(/^Booted .*system.* from the disk vda/);
  }
}

function apiOf(ironic) {
  async function call(method, path, body = undefined) {
    for (;;) {
      const response = await fetch(`http://${lab.host.address}:6385/v1${path}`, {
        method,
        headers: {
          'content-type': 'application/json',
          'x-openstack-ironic-api-version': ironic.apiVersion,
        },
        body: body && JSON.stringify(body),
      });
      const text = await response.text();
      if (response.ok) return text && JSON.parse(text);
      if (!text.includes('is locked by host')) throw new Error(`${method} ${path}: ${text}`);
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }

  /** Returns the node once it has come to rest. */
  async function provision(name, target) {
    await call('PUT', `/nodes/${name}/states/provision`, { target });
    const fields = 'provision_state,target_provision_state,last_error,properties';
    return eventually(
      async () => {
        const node = await call('GET', `/nodes/${name}?fields=${fields}`);
        if (node.target_provision_state && !node.provision_state.endsWith('failed'))
          throw new Error(`${name} is still ${node.provision_state}`);
        return node;
      },
      { timeoutMs: 60_000 + 3000 * COUNT, intervalMs: 2000 },
    );
  }
  return { call, provision };
}

test.each([
  ["Debian 13's Ironic", startNewIronic],
  ["Debian 12's Ironic", startOldIronic],
])('%s inspects, cleans and deploys them', async (title, start) => {
  await lab.run('up', '--detach', '--simulate', '5', '-f', lab.write('farm.yaml', fleet()));
  const ironic = await start(lab);
  const { call, provision } = apiOf(ironic);
  const exported = async (...flags) => parse(await lab.run('export', 'ironic', ...flags)).nodes;
  const [[byMedia], [, byIpmi], [, , ...others]] = [
    await exported('--boot-interface', 'redfish-virtual-media'),
    await exported('--driver', 'ipmi', '--boot-interface', 'ipxe'),
    await exported('--boot-interface', 'ipxe'),
  ];
  const nodes = [byMedia, byIpmi, ...others];
  const instance_info = { image_source: ironic.image.url, image_checksum: ironic.image.checksum };
  const setImage = [{ op: 'add', path: '/instance_info', value: instance_info }];
  const expectState = (node, state) =>
    expect([node.provision_state, node.last_error]).toEqual([state, null]);

  await measured(title, () =>
    pLimit(AT_ONCE).map(nodes, async ({ ports, properties, ...node }) => {
      const { capabilities } = properties;
      await call('POST', '/nodes', { ...node, properties: { capabilities } });
      for (const port of ports) await call('POST', '/ports', { ...port, node_uuid: node.uuid });
      expectState(await provision(node.name, 'manage'), 'manageable');
      const inspected = await provision(node.name, 'inspect');
      expectState(inspected, 'manageable');
      expect(Number(inspected.properties.memory_mb)).toBe(properties.memory_mb);
      expectState(await provision(node.name, 'provide'), 'available');
      await call('PATCH', `/nodes/${node.name}`, setImage);
      expectState(await provision(node.name, 'active'), 'active');
    }),
  );
  await expectDeployed(nodes.map(({ name }) => name));
  expect(await lab.run('trace', byMedia.name)).toMatch(
    /\.iso from cd[^]*clean step erase_devices_metadata/,
  );

  const failing = fleet();
  failing.spec.machineSets[0].simulation = parse(blockOf('scale', 'failSteps')).simulation;
  await lab.apply(failing, '--wait');
  const [{ name }] = others;
  expectState(await provision(name, 'deleted'), 'available');
  await call('PATCH', `/nodes/${name}`, setImage);
  expect(await provision(name, 'active')).toMatchObject({
    provision_state: 'deploy failed',
    last_error: expect.stringContaining('failSteps'),
  });
});

(canRunMetal3() ? test : test.skip)("Metal3's operator provisions them", async () => {
  const ironic = await startNewIronic();
  const metal3 = await startMetal3(lab, '--simulate', '5');
  const allAre = (state) =>
    eventually(
      async () => {
        const jsonpath = '-o=jsonpath={.items[*].status.provisioning.state}';
        const states = (await metal3.kubectl('get', 'baremetalhosts', jsonpath)).split(' ');
        expect(states).toEqual(Array(COUNT).fill(state));
      },
      { timeoutMs: 180_000 + 30_000 * COUNT, intervalMs: 10_000 },
    );
  const names = Array.from({ length: COUNT }, (_, index) => `farm-node-${index}`);
  const { url, checksum } = ironic.image;
  const spec = { online: true, image: { url, checksum, checksumType: 'sha256', format: 'qcow2' } };
  try {
    await measured("Metal3's operator", async () => {
      await metal3.kubectl('apply', fleet());
      await allAre('available');
      await metal3.kubectl(
        'patch',
        'baremetalhost',
        ...names,
        '--type=merge',
        '-p',
        JSON.stringify({ spec }),
      );
      await allAre('provisioned');
    });
    const { status } = await metal3.get('baremetalhost', names[0]);
    expect(status.hardware.systemVendor.productName).toBe('Simulated Server');
    await expectDeployed(names);
  } finally {
    await metal3.stop();
  }
});
