import * as z from 'zod';

export const Strings = z.record(z.string(), z.string());
export type Strings = z.infer<typeof Strings>;

export const Metadata = z.object({
  name: z.string(),
  /** Empty for a Node. */
  namespace: z.string().default(''),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.int().optional(),
  deletionTimestamp: z.string().optional(),
  finalizers: z.array(z.string()).default([]),
  labels: Strings.default({}),
  annotations: Strings.default({}),
});
export type Metadata = z.infer<typeof Metadata>;

/** What every object that is mirrored must keep. */
export interface Stored {
  metadata: Pick<Metadata, 'name' | 'namespace' | 'resourceVersion'>;
}

export interface Kind {
  apiVersion: string;
  plural: string;
}

/** With no name it is a collection's path, and with no namespace the whole cluster's. */
export function pathOf(
  { apiVersion, plural }: Kind,
  { namespace, name }: { namespace?: string; name?: string } = {},
): string {
  const root = apiVersion.includes('/') ? 'apis' : 'api';
  const steps = [...(namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])];
  return `/${root}/${apiVersion}/${steps.map(encodeURIComponent).join('/')}`;
}
