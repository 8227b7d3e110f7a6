import { type ApiReply, keyOf, type Refusal, RequestError } from '@softmetal/contracts';
import { type LoadedFleet, ManifestError, manifestToSend } from '@softmetal/manifests';
import type { Client } from './client';

export function refusalIn({ locate }: LoadedFleet, refusals: Refusal[]): ManifestError {
  return new ManifestError(refusals.map(({ path, message }) => ({ ...locate(path), message })));
}

/** Sends the fleets in one request. A refusal is reported at its line in the user's file. */
export async function send<N extends 'fleet.apply' | 'fleet.preview'>(
  client: Client,
  name: N,
  fleets: LoadedFleet[],
): Promise<ApiReply<N>> {
  try {
    const list: unknown = {
      apiVersion: 'v1',
      kind: 'List',
      items: fleets.map(manifestToSend),
    };
    // Both requests take any manifest, which TypeScript cannot tell through N.
    return await client.call(name, list as never);
  } catch (error) {
    const refused = error instanceof RequestError ? error.refused : undefined;
    const loaded =
      refused && fleets.find(({ fleet }) => keyOf(fleet.metadata) === keyOf(refused.fleet));
    throw refused && loaded ? refusalIn(loaded, refused.refusals) : error;
  }
}
