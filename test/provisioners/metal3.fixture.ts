import { join } from 'node:path';
import { eventually, startKubernetes } from '@softmetal/rig';
import { chart, kubectlFor } from '../system/kubernetes.fixture';
import { FILES_URL, IRONIC_URL } from './ironic.fixture';
import { STEP_MS } from './lab.fixture';

const { SOFTMETAL_METAL3_OPERATOR: operator, SOFTMETAL_METAL3_CRDS: crds } = process.env;

/** No distribution packages the operator, so SOFTMETAL_REQUIRE_PROGRAMS does not require it. */
export function canRunMetal3() {
  if (operator && crds) return true;
  process.stderr.write(
    "Skipping the tests of Metal3. Run `go build` in a checkout of Metal3's baremetal-operator. Then set " +
      'SOFTMETAL_METAL3_OPERATOR to the absolute path of the binary, and SOFTMETAL_METAL3_CRDS to ' +
      "that of the checkout's config/base/crds/bases.\n",
  );
  return false;
}

/** Firmware ignores the power button, so Metal3 cuts the power of a machine that is still booting. */
const hasFailed = ({ status: { errorMessage } }) =>
  errorMessage && !errorMessage.startsWith('Continuing with hard poweroff');

/** Starts an API server, and runs softmetal with its annotator and Metal3's operator on the lab's host. */
export async function startMetal3(lab, ...upFlags) {
  const kubernetes = await startKubernetes();
  const { kubeconfig } = kubernetes;
  const kubectl = kubectlFor(kubernetes, lab.host.dir);
  await kubectl('apply', '-f', join(chart, 'crds'), '-f', crds);
  await kubectl('wait', '--for=condition=Established', 'crd', '--all');
  await lab.run('up', '--detach', '--kubeconfig', kubeconfig, ...upFlags);

  const env = {
    KUBECONFIG: kubeconfig,
    IRONIC_ENDPOINT: `${IRONIC_URL}/v1/`,
    DEPLOY_KERNEL_URL: `${FILES_URL}/agent.kernel`,
    DEPLOY_RAMDISK_URL: `${FILES_URL}/agent.initramfs`,
  };
  const process = lab.host.spawn(operator, ['-webhook-port', '0', '-metrics-addr', '0'], { env });
  await process.waitForOutput(/Starting workers/);

  // Without a timeout of its own, the API server ends a watch after half an hour.
  const query = 'watch=true&resourceVersion=0&timeoutSeconds=86400';
  const hosts = `/apis/metal3.io/v1alpha1/baremetalhosts?${query}`;
  const watch = lab.host.spawn('kubectl', ['--kubeconfig', kubeconfig, 'get', '--raw', hosts]);
  let alreadyRead = 0;
  const changes = () => {
    if (!watch.running) throw new Error(`The watch has ended:\n${watch.output().slice(-500)}`);
    const lines = watch.output().slice(alreadyRead).split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line).object).filter(({ status }) => status);
  };

  /** The states that a host has been in since `forgetStates`, in order. */
  const statesOf = (name) =>
    changes()
      .filter(({ metadata }) => metadata.name === name)
      .map(({ status }) => status.provisioning.state)
      .filter((state, index, all) => state && state !== all[index - 1]);

  /** Waits for a check to pass. It fails at once if a host has had an error, even one that Metal3 would retry. */
  async function until(check) {
    const failed = await eventually(async () => changes().find(hasFailed) ?? void (await check()), {
      timeoutMs: STEP_MS,
      intervalMs: 2000,
    });
    if (failed) throw new Error(`${failed.metadata.name}: ${failed.status.errorMessage}`);
  }

  return {
    kubectl,
    until,
    statesOf,
    forgetStates: () => (alreadyRead = watch.output().lastIndexOf('\n') + 1),
    reach: (name, state) => until(() => expect(statesOf(name).at(-1)).toBe(state)),
    get: async (...args) => JSON.parse(await kubectl('get', ...args, '--output', 'json')),
    stop: () => kubernetes.stop(),
  };
}
