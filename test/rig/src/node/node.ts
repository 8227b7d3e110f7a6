import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { eventually } from '../eventually';
import { startHost, type TestHost } from '../host';
import type { TestKubernetes } from '../kubernetes';
import { requireProgram } from '../prerequisites';
import { childOf } from '../process-table';
import type { TestRegistry } from '../registry';
import { confine, newCgroupName, release, releaseAbandoned } from './cgroups';
import { POD_SUBNET, settingsFor } from './settings';

export interface TestNode {
  /** Its libvirtd is installed, but not started. */
  host: TestHost;
  /** Leaves no process, mount or cgroup. */
  stop(): Promise<void>;
}

const BOOT = fileURLToPath(new URL('boot', import.meta.url));

/** The root of a cgroup namespace is wherever its maker stands, so it waits to be moved first. */
const ONCE_CONFINED = `
  echo waiting
  until [ -e confined ]; do sleep 0.05; done
  exec unshare --cgroup --ipc "$0"`;

/** Makes a whole cluster of an API server: controllers, DNS, and one Node that runs pods. */
export async function startNode(
  name: string,
  kubernetes: TestKubernetes,
  registry: TestRegistry,
): Promise<TestNode> {
  for (const program of ['containerd', 'runc', 'kubelet', 'coredns']) requireProgram(program);
  await registry.push('pause', 'pause:test');

  await releaseAbandoned();
  const cgroup = newCgroupName();
  const host = await startHost({ name, libvirtd: false });
  const stop = async (): Promise<void> => {
    await host.stop();
    await release(cgroup);
  };

  try {
    await boot(host, cgroup, kubernetes, registry);
  } catch (error) {
    await stop();
    throw error;
  }
  return { host, stop };
}

async function boot(
  host: TestHost,
  cgroup: string,
  kubernetes: TestKubernetes,
  registry: TestRegistry,
): Promise<void> {
  const { dir, address } = host;
  const { kubeconfig } = kubernetes;
  const files = settingsFor({ dir, address, kubeconfig, registry: registry.address });
  await mkdir(join(dir, 'cni'));
  for (const [file, text] of Object.entries(files)) await writeFile(join(dir, file), text);

  const daemons = host.spawn('bash', ['-c', ONCE_CONFINED, BOOT], {
    cwd: dir,
    env: {
      ADDRESS: address,
      CERTIFICATE: kubernetes.certificate,
      KUBECONFIG: kubeconfig,
      POD_SUBNET,
      SIGNING_KEY: kubernetes.signingKey,
    },
  });
  await daemons.waitForOutput(/waiting/);
  const shell = daemons.pid === undefined ? undefined : childOf(daemons.pid);
  if (shell === undefined) throw new Error(`The shell on ${host.name} ended at once.`);
  await confine(shell, cgroup);
  await writeFile(join(dir, 'confined'), '');

  await eventually(
    async () => {
      if (!daemons.running) return;
      const { body } = await kubernetes.request('GET', `/api/v1/nodes/${host.name}`);
      const text = JSON.stringify(body);
      if (!text.includes('"KubeletReady"') || text.includes('"taints"')) {
        throw new Error(`${host.name} takes no pods: ${text}`);
      }
    },
    { timeoutMs: 180_000, intervalMs: 500 },
  );
  if (!daemons.running) throw new Error(`A daemon on ${host.name} ended:\n${daemons.output()}`);
}
