import type { Bus } from '@softmetal/bus';
import { type ApiReply, keyOf, type Refusal, RequestError } from '@softmetal/contracts';
import { type LoadedFleet, ManifestError } from '@softmetal/manifests';

export function refusalIn({ locate }: LoadedFleet, refusals: Refusal[]): ManifestError {
  return new ManifestError(refusals.map(({ path, message }) => ({ ...locate(path), message })));
}

/** Applies the fleets together. A refusal is placed in the user's own file. */
export async function submit(
  bus: Bus,
  fleets: LoadedFleet[],
): Promise<ApiReply<'fleet.apply'>['fleets']> {
  try {
    const items = fleets.map(({ fleet }) => fleet);
    return (await bus.call('fleet.apply', { apiVersion: 'v1', kind: 'List', items })).fleets;
  } catch (error) {
    const refused = error instanceof RequestError ? error.refused : undefined;
    const loaded =
      refused && fleets.find(({ fleet }) => keyOf(fleet.metadata) === keyOf(refused.fleet));
    throw refused && loaded ? refusalIn(loaded, refused.refusals) : error;
  }
}
