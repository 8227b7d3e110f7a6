import {
  ApiException,
  CoreV1Api,
  KubeConfig,
  PatchStrategy,
  setHeaderOptions,
} from '@kubernetes/client-node';
import { messageOf, UsageError } from '@softmetal/process';
import { type NodeFields, patchFor } from './fields';

/** The cluster's Node objects. */
export class Nodes {
  private constructor(private readonly api: CoreV1Api) {}

  /** With no file: $KUBECONFIG, ~/.kube/config, or the Pod's service account. */
  static connect(kubeconfig: string | undefined): Nodes {
    const config = new KubeConfig();
    try {
      if (kubeconfig === undefined) config.loadFromDefault();
      else config.loadFromFile(kubeconfig);
      return new Nodes(config.makeApiClient(CoreV1Api));
    } catch (error) {
      // A YAML error goes on to quote the file, which holds credentials.
      const [cause] = messageOf(error).split('\n');
      throw new UsageError(`${kubeconfig ?? 'the default kubeconfig'}: ${cause ?? ''}`);
    }
  }

  async write(name: string, wanted: NodeFields): Promise<'patched' | 'unchanged' | 'absent'> {
    try {
      const { metadata = {} } = await this.api.readNode({ name });
      const body = patchFor(metadata, wanted);
      if (!body) return 'unchanged';
      const asMergePatch = setHeaderOptions('Content-Type', PatchStrategy.MergePatch);
      await this.api.patchNode({ name, body, fieldManager: 'softmetal' }, asMergePatch);
      return 'patched';
    } catch (error) {
      if (error instanceof ApiException && error.code === 404) return 'absent';
      throw error;
    }
  }
}
