/** What the agent writes in libvirt's <metadata>. An object without a mark is somebody else's. */
import * as z from 'zod';
import { BmcProfile } from './bmc-profile';
import { format, SealedCredentials } from './placement';

const Mark = z.object({
  format,
  /** The cluster's ID, so that two installations on one host leave each other alone. */
  cluster: z.string(),
  namespace: z.string(),
  fleet: z.string(),
  name: z.string(),
  /** A digest of the definition that the agent wrote. */
  revision: z.string(),
});

export const NetworkMark = Mark;
export type NetworkMark = z.infer<typeof NetworkMark>;

/** Everything that the gateway needs to serve a machine while every other service is down. */
export const MachineMark = Mark.extend({
  bmc: SealedCredentials.extend({
    port: z.int(),
    /** An address of its own, with IPMI on 623 and Redfish on 443, in place of `port`. */
    address: z.string().optional(),
  }),
  profile: BmcProfile.optional(),
  /** A digest of what only a stop and a start can change. A guest keeps the one that it started with. */
  hardware: z.string().optional(),
  installation: z.string().optional(),
  /** Set once the self-test has passed, so that it never runs on a machine in use. */
  commissioned: z.boolean(),
});
export type MachineMark = z.infer<typeof MachineMark>;
