/** What a host says of its keys, and what the scheduler sends it. See docs/concepts/security.md. */
import * as z from 'zod';

export const MachineSecrets = z.object({
  username: z.string(),
  password: z.string(),
  vncPassword: z.string(),
  /** The login of our own services. */
  token: z.string(),
  /** A digest of the fleet's credentials that these follow from. */
  credentials: z.string(),
});
export type MachineSecrets = z.infer<typeof MachineSecrets>;

/** The part of a host's secrets that is not secret. The host reports it back. */
export const SecretsReceipt = z.object({
  /** Equal revisions mean equal passwords, names and keys. */
  revision: z.string(),
  keyVersion: z.int().min(1),
  /** When half of the certificate's life has passed. */
  renewAt: z.iso.datetime(),
});

export const HostSecrets = z.object({
  cluster: z.string(),
  /** The generation of the placement that `machines` is for. */
  generation: z.int(),
  receipt: SecretsReceipt,
  ca: z.string(),
  tls: z.object({ key: z.string(), cert: z.string() }),
  /** The names that the host asked for and did not get, because they are another host's. */
  withheld: z.array(z.string()),
  /** By UUID. */
  machines: z.record(z.string(), MachineSecrets),
});
export type HostSecrets = z.infer<typeof HostSecrets>;

/** HostSecrets as they travel. Only the holder of the host's key can read them. */
export const SealedToHost = z.object({ senderKey: z.string(), sealed: z.string() });
export type SealedToHost = z.infer<typeof SealedToHost>;

export const HostKeys = z.object({
  publicKey: z.string(),
  /** The certificate of the host's own CA, by which the console knows the host's gateway. */
  authority: z.string(),
  /** The addresses and names that the host wants in its certificate. */
  names: z.array(z.string()),
  holdsClusterKey: z.boolean(),
  receipt: SecretsReceipt.optional(),
});
export type HostKeys = z.infer<typeof HostKeys>;

export const KeyStatus = z.object({
  version: z.int(),
  /** Whether every stored password is sealed with this version. */
  resealed: z.boolean(),
  /** The hosts that lack this version. One with a `reason` cannot be sent it for now. */
  behind: z.array(z.object({ name: z.string(), reason: z.string().optional() })),
  /** The fleets whose passwords an earlier version can work out, or could unseal. */
  exposed: z.array(z.object({ namespace: z.string(), name: z.string() })),
});
export type KeyStatus = z.infer<typeof KeyStatus>;
