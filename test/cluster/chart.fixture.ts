import { join } from 'node:path';
import { execa } from 'execa';
import { repositoryRoot } from '@softmetal/rig';

export const chart = join(repositoryRoot, 'deploy/helm/softmetal');

/** helm and kubectl, as the administrator of a test cluster. */
export function clientsOf(kubernetes) {
  const env = { KUBECONFIG: kubernetes.kubeconfig, KUBECACHEDIR: `${kubernetes.kubeconfig}.cache` };
  const run = async (command, args, input = '') =>
    (await execa(command, args, { env, input })).stdout;
  return {
    kubectl: (...args) => run('kubectl', args),
    get: async (...args) => JSON.parse(await run('kubectl', ['get', ...args, '--output=json'])),
    apply: (items, ...args) =>
      run(
        'kubectl',
        ['apply', '--filename=-', ...args],
        JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
      ),
    helm: (args, values = undefined) =>
      run('helm', [...args, ...(values ? ['--values=-'] : [])], JSON.stringify(values)),
  };
}

/** Stands in for another project's CRD, and takes any content. */
export const openCrd = (group, version, kind) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
        },
      },
    ],
  },
});
