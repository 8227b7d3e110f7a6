import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { parse, parseAllDocuments } from 'yaml';
import {
  eventually,
  releases,
  repositoryRoot,
  scratchDir,
  softmetal,
  startKubernetes,
} from '@softmetal/rig';
import { chart, clientsOf, openCrd } from './chart.fixture';

const everything = {
  imagePullSecrets: [{ name: 'pull' }],
  nodeSelector: { role: 'control' },
  tolerations: [{ key: 'control', operator: 'Exists' }],
  scheduler: { replicas: 2, env: [{ name: 'NODE_OPTIONS', value: '--max-old-space-size=512' }] },
  annotator: { allowCrossNamespaceReferences: true, bmcScheme: 'ipmi' },
  hosts: {
    nodeSelector: { rack: 'r1' },
    tolerations: [{ operator: 'Exists' }],
    priorityClassName: 'system-node-critical',
  },
  dashboard: { tlsSecret: 'dashboard', ingress: { enabled: true, host: 'lab.example.com' } },
  simulator: { hostsConfigMap: 'rack' },
  gateway: { redfishHttpPort: 8000, tlsSecret: 'redfish' },
  clusterKey: { version: 3, onHosts: true },
  libvirt: { mode: 'chart', hugepages: { '2Mi': '1Gi', '1Gi': '8Gi' }, vfio: true },
  nats: { replicas: 3, storage: { className: 'fast' } },
  serviceMonitor: { enabled: true, labels: { release: 'prometheus' } },
  networkPolicy: { enabled: true, natsClientCIDRs: ['10.0.0.0/24'] },
  registry: {
    enabled: true,
    service: { type: 'NodePort' },
    ingress: {
      enabled: true,
      host: 'registry.example.com',
      className: 'nginx',
      tlsSecret: 'registry',
      annotations: { 'nginx.ingress.kubernetes.io/proxy-body-size': '0' },
    },
  },
  mirror: { images: ['quay.io/metal3-io/ironic:v31.0.0'], authSecret: 'sources' },
};

const ownSecrets = {
  clusterKey: { existingSecret: 'key' },
  nats: { externalSecret: 'nats', hostSecret: 'hosts' },
  networkPolicy: { enabled: true },
};

let kubernetes, kubectl, get, apply, helm;

beforeAll(async () => {
  kubernetes = await startKubernetes();
  ({ kubectl, get, apply, helm } = clientsOf(kubernetes));
  await apply([openCrd('monitoring.coreos.com', 'v1', 'ServiceMonitor')]);
  await kubectl('wait', '--for=condition=Established', 'crd', '--all');
});

afterAll(() => kubernetes?.stop());

async function render(values, release = 'sm') {
  const text = await helm(['template', release, chart], values);
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

const podsOf = (objects) => objects.flatMap(({ spec }) => spec?.template?.spec ?? []);
const containersOf = (objects) => podsOf(objects).flatMap(({ containers }) => containers);

test.each([
  ['the defaults', {}],
  ['every option', everything],
  ['an outside NATS and key', ownSecrets],
  ["a password of one's own", { nats: { passwordSecret: 'password' } }],
  ["a certificate of one's own", { nats: { tls: { existingSecret: 'tls' } } }],
])('helm and the API server accept %s', async (_, values) => {
  expect(await helm(['lint', '--strict', chart], values)).toContain('0 chart(s) failed');
  const objects = await render(values);
  const result = await apply(objects, '--dry-run=server', '--validate=strict');
  expect(result.match(/created \(server dry run\)/g)).toHaveLength(objects.length);
});

test.each([
  [{ shceduler: {} }, 'shceduler'],
  [{ nats: { replicas: 2 } }, 'replicas'],
  [{ libvirt: { mode: 'pod' } }, 'mode'],
  [{ hosts: { stateDir: 'state' } }, 'stateDir'],
  [{ agent: { reservedMemory: '1024' } }, 'reservedMemory'],
  [{ registry: { enabled: true }, mirror: { images: ['nats'] } }, 'images'],
  [{ clusterKey: { existingSecret: 'key', version: 2 } }, 'clusterKey.version'],
  [{ simulator: { hosts: 2, hostsConfigMap: 'rack' } }, 'simulator.hosts'],
  [{ mirror: everything.mirror }, 'need registry.enabled'],
  [{ registry: { enabled: true, ingress: { enabled: true } } }, 'registry.ingress.host'],
  [{ networkPolicy: { enabled: true } }, 'natsClientCIDRs'],
])('%j is refused by name', async (values, name) => {
  await expect(render(values)).rejects.toMatchObject({ stderr: expect.stringContaining(name) });
});

test('one value redirects every image, and keeps its path', async () => {
  const images = async (values) => containersOf(await render(values)).map(({ image }) => image);
  const values = { ...everything, image: { repository: 'team/softmetal', tag: 'a' } };
  const before = await images(values);
  expect(before).toHaveLength(11);
  expect(await images({ ...values, imageRegistry: 'site:5000/mirror/' })).toEqual(
    before.map((image) => `site:5000/mirror/${image.replace(/^(\w+\.io|localhost)\//, '')}`),
  );
});

test('every variable that the chart sets is one that the service reads', async () => {
  const services = containersOf(await render(everything)).filter(({ image }) =>
    image.startsWith('localhost/softmetal:'),
  );
  expect(services).toHaveLength(7);
  for (const { args, env } of services) {
    const { stdout } = await execa(softmetal, [...args, '--help']);
    const names = env.map(({ name }) => name).filter((name) => name.startsWith('SOFTMETAL_'));
    expect(stdout.match(/SOFTMETAL_\w+/g)).toEqual(expect.arrayContaining(names));
  }
});

test("every pod but the hosts' meets the restricted Pod Security Standard", async () => {
  await kubectl('create', 'namespace', 'strict');
  await kubectl('label', 'namespace', 'strict', 'pod-security.kubernetes.io/enforce=restricted');
  await kubectl('create', 'serviceaccount', 'default', '--namespace=strict');
  const pods = podsOf(await render(everything))
    .filter(({ hostNetwork }) => !hostNetwork)
    .map((spec, index) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: `pod-${index}`, namespace: 'strict' },
      spec: {
        ...spec,
        serviceAccountName: 'default',
        // A StatefulSet's claims are not among its pod's volumes.
        containers: spec.containers.map((container) => ({ ...container, volumeMounts: [] })),
      },
    }));
  expect((await apply(pods, '--dry-run=server')).match(/created/g)).toHaveLength(7);
});

test('generated secrets survive an upgrade, and an uninstall', async () => {
  const names = ['cluster-key', 'nats', 'nats-host', 'nats-tls'].map((name) => `kept-${name}`);
  const secrets = async () => (await get('secrets', ...names)).items.map(({ data }) => data);
  await helm(['install', 'kept', chart]);
  const generated = await secrets();
  await helm(['upgrade', 'kept', chart], { logLevel: 'debug' });
  await helm(['uninstall', 'kept']);
  await helm(['install', 'kept', chart]);
  expect(await secrets()).toEqual(generated);
});

test("a host's pods get neither the cluster key, nor the operator's login, nor NATS's key", async () => {
  const pods = podsOf(await render({})).filter(({ hostNetwork }) => hostNetwork);
  const secrets = JSON.stringify(pods).match(/(?<="secretName":"|"secretKeyRef":{"name":")[^"]+/g);
  expect(secrets).toEqual(['sm-nats-host']);
});

test('the key is rotated by a value, and stays rotated without it', async () => {
  const keyOf = async () => {
    const { volumes } = (await get('deployment', 'turn-scheduler')).spec.template.spec;
    return atob((await get('secret', volumes[0].secret.secretName)).data['cluster.key']);
  };
  await helm(['install', 'turn', chart]);
  const first = await keyOf();
  await helm(['upgrade', 'turn', chart], { clusterKey: { version: 2 } });
  const second = await keyOf();
  expect(second).toMatch(new RegExp(`^${first}\\nrotated: \\w{48}$`));
  await helm(['upgrade', 'turn', chart, '--reset-values']);
  expect(await keyOf()).toBe(second);
});

test("the first release's hosts keep the cluster key until an upgrade finds them ready", async () => {
  const hasKey = async () =>
    JSON.stringify(await get('daemonset', 'old-gateway')).includes('old-cluster-key');
  const dir = scratchDir();
  const [commit] = releases();
  await execa('git', ['archive', '-o', join(dir, 'chart.tar'), commit, 'deploy/helm'], {
    cwd: repositoryRoot,
  });
  await execa('tar', ['-xf', 'chart.tar'], { cwd: dir });
  await helm(['install', 'old', join(dir, 'deploy/helm/softmetal')]);
  rmSync(dir, { recursive: true });
  await helm(['upgrade', 'old', chart, '--reuse-values']);
  expect(await hasKey()).toBe(true);
  const setAgents = (numberReady) =>
    kubernetes.request('PATCH', '/apis/apps/v1/namespaces/default/daemonsets/old-agent/status', {
      status: { desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberReady },
    });
  await setAgents(0);
  await helm(['upgrade', 'old', chart]);
  expect(await hasKey()).toBe(true);
  await setAgents(1);
  await helm(['upgrade', 'old', chart]);
  expect(await hasKey()).toBe(false);
});

describe('--wait', () => {
  const apps = '/apis/apps/v1/namespaces/waiting';
  const healthy = ({ kind, spec: { replicas } }) =>
    kind === 'DaemonSet'
      ? {
          desiredNumberScheduled: 1,
          currentNumberScheduled: 1,
          updatedNumberScheduled: 1,
          numberAvailable: 1,
          numberReady: 1,
        }
      : {
          replicas,
          readyReplicas: replicas,
          currentReplicas: replicas,
          updatedReplicas: replicas,
          availableReplicas: replicas,
          conditions: [
            { type: 'Available', status: 'True' },
            { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
          ],
        };

  /** Runs helm, and gives each workload the status that its controller would, or its entry in `statuses`. */
  async function release(args, values, statuses = {}) {
    let result;
    const line = [...args, 'sm', chart, '--namespace=waiting', '--create-namespace'];
    helm(line, values).then(
      (stdout) => (result = stdout),
      (error) => (result = error.stderr),
    );
    await eventually(
      async () => {
        for (const kind of ['DaemonSet', 'Deployment', 'StatefulSet']) {
          const path = `${apps}/${kind.toLowerCase()}s`;
          for (const { metadata, spec } of (await kubernetes.request('GET', path)).body.items) {
            const { name, generation: observedGeneration } = metadata;
            const status = { ...healthy({ kind, spec }), observedGeneration, ...statuses[name] };
            await kubernetes.request('PATCH', `${path}/${name}/status`, { status });
          }
        }
        expect(result).toBeDefined();
      },
      { timeoutMs: 120_000, intervalMs: 300 },
    );
    return result;
  }

  const values = { libvirt: { mode: 'chart' }, nats: { replicas: 3 } };

  test('an install ends once every pod is ready', async () => {
    expect(await release(['install', '--wait', '--timeout=90s'], values)).toContain(
      'STATUS: deployed',
    );
  });

  test.each([
    ["a host's agent is not ready", 'sm-agent', { numberAvailable: 0, numberReady: 0 }],
    ['a libvirt pod is left as it was', 'sm-libvirt', { updatedNumberScheduled: 0 }],
  ])('while %s, Helm 4 times out and names its DaemonSet', async (_, name, status) => {
    const upgrade = (...args) => release(['upgrade', ...args], values, { [name]: status });
    // The status is in place before helm looks at it.
    await upgrade();
    expect(await upgrade('--wait', '--timeout=5s')).toContain(
      `DaemonSet/waiting/${name} not ready`,
    );
  });
});

test('the docs name every value', () => {
  const docs = readFileSync(join(repositoryRoot, 'docs/getting-started/install.md'), 'utf8');
  const values = parse(readFileSync(join(chart, 'values.yaml'), 'utf8'));
  const names = Object.entries(values).flatMap(([name, value]) => {
    const keys = value.constructor === Object ? Object.keys(value) : [];
    return keys.length > 0 ? keys.map((key) => `${name}.${key}`) : [name];
  });
  const general = /\.(env|resources)$/;
  expect(names.filter((name) => !general.test(name) && !docs.includes(`\`${name}`))).toEqual([]);
});
