import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { execa } from 'execa';
import { parse } from 'yaml';
import {
  eventually,
  referenceData,
  startKubernetes,
  startNode,
  startRegistry,
} from '@softmetal/rig';
import { chart, clientsOf, openCrd } from './chart.fixture';

jest.setTimeout(420_000);
const SLOW = { timeoutMs: 180_000, intervalMs: 500 };
const MACHINE = 'lab-worker-0';

const defaults = parse(readFileSync(join(chart, 'values.yaml'), 'utf8'));
const pathOf = ({ repository, tag }) => `${repository.replace(/^[^/]+\//, '')}:${tag}`;

const lab = (spec) => ({
  apiVersion: 'softmetal.dev/v1',
  kind: 'Fleet',
  metadata: { name: 'lab' },
  spec,
});

const worker = {
  name: 'worker',
  replicas: 1,
  vcpus: 1,
  memory: '256Mi',
  firmware: 'bios',
  disks: [{ size: '64Mi' }],
  interfaces: [{ name: 'eth0', network: 'pxe' }],
};

/** The tests change no setting of the machine, so they use hugepages only where it has some. */
const hasHugepages =
  Number(readFileSync('/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages', 'utf8')) >= 128;

const machineWide = () =>
  ['vm/overcommit_memory', 'kernel/panic', 'kernel/panic_on_oops', 'kernel/keys/root_maxkeys'].map(
    (name) => readFileSync(`/proc/sys/${name}`, 'utf8'),
  );

let kubernetes, registry, node, kubectl, get, apply, helm, sysctls;

beforeAll(async () => {
  sysctls = machineWide();
  [kubernetes, registry] = await Promise.all([startKubernetes(), startRegistry()]);
  ({ kubectl, get, apply, helm } = clientsOf(kubernetes));
  node = await startNode('hv1', kubernetes, registry);

  // Under the default paths: `imageRegistry` alone must lead the Node to them.
  await registry.push('softmetal', 'softmetal:old');
  await registry.push('softmetal', 'softmetal:new');
  await registry.push('libvirt', pathOf(defaults.libvirt.image));
  await registry.push('nats', pathOf(defaults.nats.image));
  await registry.push('registry', pathOf(defaults.registry.image));
  await registry.push('skopeo', pathOf(defaults.mirror.image));

  await apply([0, 1, 2, 3, 4, 5].map(localVolume));
  if (referenceData) await kubectl('create', '-f', join(referenceData, 'metal3'));
  else await apply([openCrd('metal3.io', 'v1alpha1', 'BareMetalHost')]);
  await kubectl('label', 'node', 'hv1', 'softmetal.dev/host=true');
});

afterAll(async () => {
  await node?.stop();
  await Promise.all([kubernetes?.stop(), registry?.stop()]);
});

function localVolume(index) {
  const path = join(node.host.dir, `volume-${index}`);
  mkdirSync(path);
  const here = { key: 'kubernetes.io/hostname', operator: 'In', values: ['hv1'] };
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `volume-${index}` },
    spec: {
      capacity: { storage: '20Gi' },
      accessModes: ['ReadWriteOnce'],
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [here] }] } },
    },
  };
}

/** A failure shows what the cluster has to say. */
async function explained(work) {
  try {
    return await work;
  } catch (cause) {
    const report = await Promise.all(
      [
        ['get', 'pods', '--all-namespaces'],
        ['get', 'events', '--all-namespaces', '--field-selector=type=Warning'],
        ['logs', '-n=lab', '--prefix', '--tail=15', '-l=app.kubernetes.io/name=softmetal'],
        ['describe', 'fleets'],
      ].map((args) => kubectl(...args).catch(String)),
    );
    throw new Error([cause.message, ...report].join('\n\n'), { cause });
  }
}

const release = (action, values, wait = '--wait') =>
  explained(
    helm([action, 'softmetal', chart, '-n=lab', '--create-namespace', wait, '--timeout=4m'], {
      imageRegistry: registry.address,
      agent: { accel: 'tcg' },
      ...values,
    }),
  );

const selecting = (component) => ['-n=lab', `-l=app.kubernetes.io/component=${component}`];
const pods = async (component) => (await get('pods', ...selecting(component))).items;

async function applyFleet(resource) {
  await apply([resource]);
  await explained(kubectl('wait', '--for=condition=Ready', 'fleet/lab', '--timeout=3m'));
}

/** What Metal3 would use. */
async function publishedBmc() {
  const { spec } = await get('baremetalhosts', MACHINE);
  const { data } = await get('secret', spec.bmc.credentialsName);
  return {
    url: spec.bmc.address.replace(/^redfish(\+https)?:/, 'https:'),
    login: `${atob(data.username)}:${atob(data.password)}`,
    mac: spec.bootMACAddress,
  };
}

async function redfish({ url, login }, path = '', body = undefined) {
  const post = body ? ['--json', JSON.stringify(body)] : [];
  const options = ['--silent', '--show-error', '--fail-with-body', '--insecure', '--config', '-'];
  const { stdout } = await node.host.run('curl', [...options, ...post, url + path], {
    input: `user = "${login}"`,
  });
  return stdout && JSON.parse(stdout);
}

const reset = (bmc, ResetType) => redfish(bmc, '/Actions/ComputerSystem.Reset', { ResetType });

/** The process of the machine's QEMU. */
const guest = async () =>
  (await execa('pgrep', ['--full', `qemu-system.*guest=${MACHINE},`], { reject: false })).stdout;

describe("with the chart's libvirt, three NATS servers and a registry", () => {
  const libvirt = { mode: 'chart', ...(hasHugepages && { hugepages: { '2Mi': '256Mi' } }) };
  const values = (tag) => ({
    image: { tag },
    libvirt,
    // The upgrade turns TLS on, as one from the first release does, and rotates the key.
    clusterKey: { version: tag === 'old' ? 1 : 2 },
    nats: { replicas: 3, tls: { enabled: tag !== 'old' } },
    registry: { enabled: true },
    mirror: { images: [`${registry.address}/pause:test`], sourceTlsVerify: false },
  });
  // Between them, these need every program in the two images.
  const fleet = lab({
    networks: [{ name: 'pxe', subnet: '192.168.111.0/24', mode: 'nat' }],
    machineSets: [
      { ...worker, ...(hasHugepages && { hugepages: '2Mi' }) },
      { ...worker, name: 'uefi', firmware: 'uefi', tpm: true, cloudInit: '#cloud-config\n' },
    ],
  });
  let bmc;

  test('helm install --wait succeeds', async () => {
    expect(await release('install', values('old'))).toContain('STATUS: deployed');
  });

  test('every stream is on all three servers, which sync each write', async () => {
    const [{ status }] = await pods('nats');
    await eventually(async () => {
      const url = `http://${status.podIP}:8222/jsz?streams=true&config=true`;
      const jetStream = JSON.parse((await node.host.run('curl', ['--silent', url])).stdout);
      const streams = jetStream.account_details.flatMap((account) => account.stream_detail ?? []);
      const copies = streams.map(({ name, config }) => [name, config.num_replicas]);
      expect(Object.fromEntries(copies)).toEqual({
        SOFTMETAL_STATE: 3,
        SOFTMETAL_COMMANDS: 3,
        SOFTMETAL_EVENTS: 3,
        'KV_softmetal-reports': 3,
        'KV_softmetal-notes': 3,
        'KV_softmetal-handled': 3,
      });
      expect(jetStream.config.sync_always).toBe(true);
    });
  });

  test('the mirror Job copies an image from one registry to the other', async () => {
    await explained(
      kubectl('wait', '--for=condition=Complete', 'job', ...selecting('mirror'), '--timeout=3m'),
    );
    const { spec } = await get('service', 'softmetal-registry', '-n=lab');
    const manifestAt = async (address) => {
      const args = ['inspect', '--raw', '--tls-verify=false', `docker://${address}/pause:test`];
      return (await node.host.run('skopeo', args)).stdout;
    };
    expect(await manifestAt(`${spec.clusterIP}:5000`)).toBe(await manifestAt(registry.address));
  });

  test("a Fleet goes to Ready, and its BareMetalHost's address and Secret start a guest", async () => {
    await applyFleet(fleet);
    bmc = await publishedBmc();
    expect(await guest()).toBe('');

    await reset(bmc, 'On');
    expect(await guest()).toMatch(/^\d+$/);
    const leases = 'for net in $(virsh net-list --name); do virsh net-dhcp-leases $net; done';
    await eventually(async () => {
      const args = ['exec', '-n=lab', 'daemonset/softmetal-libvirt', '--', 'sh', '-c', leases];
      expect(await kubectl(...args)).toContain(bmc.mac);
    }, SLOW);
  });

  test('helm upgrade leaves the guest running, and its password the same', async () => {
    const before = await guest();
    await release('upgrade', values('new'));

    for (const component of ['scheduler', 'annotator', 'agent', 'gateway']) {
      await eventually(async () => {
        const images = (await pods(component)).map(({ spec }) => spec.containers[0].image);
        expect(images).toEqual([`${registry.address}/softmetal:new`]);
      }, SLOW);
    }
    await applyFleet(fleet);
    expect(await guest()).toBe(before);
    expect(await publishedBmc()).toEqual(bmc);
    expect(await redfish(bmc)).toMatchObject({ PowerState: 'On' });
  });

  test('NATS requires TLS, the host has the new key version, and its agent cannot ask for passwords', async () => {
    const [{ status }] = await pods('nats');
    const varz = await node.host.run('curl', ['--silent', `http://${status.podIP}:8222/varz`]);
    expect(JSON.parse(varz.stdout)).toMatchObject({
      tls_required: true,
      cluster: { tls_required: true },
    });
    const within = (workload, ...args) =>
      kubectl('exec', '-n=lab', workload, '--', 'softmetal', ...args);
    await eventually(async () => {
      const host = await within('deployment/softmetal-scheduler', 'get', 'hosts', 'hv1', '-ojson');
      expect(JSON.parse(host)).toMatchObject({
        phase: 'Ready',
        keyVersion: 2,
        holdsClusterKey: false,
      });
    }, SLOW);
    await expect(
      within('daemonset/softmetal-agent', 'get', 'credentials', MACHINE),
    ).rejects.toThrow('Permissions Violation');
    await expect(
      within('deployment/softmetal-scheduler', 'rotate', '--cluster-key'),
    ).rejects.toThrow('clusterKey.version=3');
  });

  test("an upgrade of libvirt's own values leaves it running too", async () => {
    const before = await guest();
    const changed = { ...libvirt, resources: { requests: { cpu: '110m' } } };
    // Helm 4's own way is to wait for the old pod to go.
    const wait = (await helm(['version', '--short'])).startsWith('v3') ? '--wait' : '--wait=legacy';
    await release('upgrade', { ...values('new'), libvirt: changed }, wait);

    await eventually(async () => {
      const { status } = await get('daemonset', 'softmetal-libvirt', '-n=lab');
      expect(status).toMatchObject({ observedGeneration: 2, numberReady: 1 });
    });
    expect((await pods('libvirt'))[0].metadata.deletionTimestamp).toBeUndefined();
    expect(await guest()).toBe(before);
  });

  test('an upgrade may not change the number of NATS servers', async () => {
    await expect(release('upgrade', { ...values('new'), nats: { replicas: 1 } })).rejects.toThrow(
      'nats.replicas cannot change',
    );
  });

  test("the machine starts again when libvirt's pod is replaced", async () => {
    const before = await guest();
    await kubectl('delete', 'pods', ...selecting('libvirt'));
    await explained(
      eventually(async () => {
        expect(['', before]).not.toContain(await guest());
        expect(await redfish(bmc)).toMatchObject({ PowerState: 'On' });
      }, SLOW),
    );
  });

  test('the gateway starts and works while NATS is down', async () => {
    const scale = (count) =>
      kubectl('scale', '-n=lab', 'statefulset/softmetal-nats', `--replicas=${count}`);
    await scale(0);
    await eventually(async () => expect(await pods('nats')).toEqual([]), SLOW);
    await kubectl('delete', 'pods', ...selecting('gateway'));
    await eventually(() => reset(bmc, 'ForceOff'), SLOW);
    expect(await guest()).toBe('');
    await scale(3);
  });

  test('the Fleet can be deleted, and helm uninstall keeps the cluster key', async () => {
    await explained(kubectl('delete', 'fleet', 'lab', '--timeout=3m'));
    expect((await get('baremetalhosts')).items).toEqual([]);
    await helm(['uninstall', 'softmetal', '-n=lab']);
    await eventually(async () => expect((await get('pods', '-n=lab')).items).toEqual([]), SLOW);
    expect((await get('secret', 'softmetal-cluster-key', '-n=lab')).immutable).toBe(true);
  });
});

describe("with the host's libvirt, and one NATS server", () => {
  test('a Fleet goes to Ready, and its BareMetalHost starts a guest', async () => {
    await kubectl('delete', 'persistentvolumeclaims', '--all', '-n=lab');
    await node.host.startLibvirtd();
    await release('install', {
      image: { tag: 'new' },
      hosts: { stateDir: '/var/lib/second' },
      simulator: { hosts: 2 },
    });

    // The agent needs NET_ADMIN for the BMC's address, and the gateway NET_BIND_SERVICE for port 443.
    const networks = [{ name: 'pxe', subnet: '192.168.112.0/24', mode: 'isolated' }];
    await applyFleet(lab({ networks, bmc: { network: 'pxe' }, machineSets: [worker] }));
    const bmc = await publishedBmc();
    expect(new URL(bmc.url).host).toMatch(/^192\.168\.112\.\d+$/);
    await reset(bmc, 'On');
    expect(await node.host.virsh('domstate', MACHINE)).toBe('running');
  });

  test('the dashboard answers over TLS, with the token in its Secret', async () => {
    const { data } = await get('secret', 'softmetal-dashboard', '-n=lab');
    const header = `Authorization: Bearer ${atob(data['read-only-token'])}`;
    const [{ status }] = await pods('dashboard');
    const { stdout } = await node.host.run('curl', [
      '-sSk',
      '-H',
      header,
      `https://${status.podIP}:8480/api/v1/fleets`,
    ]);
    expect(JSON.parse(stdout).items).toMatchObject([{ status: { owner: 'Fleet' } }]);
  });

  test("a Fleet that asks for them gets the chart's simulated hosts", async () => {
    const hostSelector = { matchLabels: { 'softmetal.dev/simulated': 'true' } };
    const spec = { hostSelector, machineSets: [{ ...worker, interfaces: [] }] };
    await apply([{ ...lab(spec), metadata: { name: 'farm' } }]);
    await explained(kubectl('wait', '--for=condition=Ready', 'fleet/farm', '--timeout=2m'));
    const published = await get('baremetalhosts', 'farm-worker-0');
    expect(published.metadata.labels).toMatchObject(hostSelector.matchLabels);
    expect(published.spec.bmc.address).toContain('softmetal-simulator.lab.svc:8443');
  });
});

test('the cluster leaves no process, and changes no sysctl of the machine', async () => {
  await node.stop();
  const { stdout } = await execa('ps', ['-e', '-o', 'comm=']);
  expect(stdout).not.toMatch(/containerd|kubelet|qemu|libvirtd|nats-server/);
  expect(machineWide()).toEqual(sysctls);
});
