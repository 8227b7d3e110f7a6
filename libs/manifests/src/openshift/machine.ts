/**
 * OpenShift's machines as the readers find them, with LibvirtMachineProviderConfig in every version
 * that cluster-api-provider-libvirt has had.
 */
import * as z from 'zod';
import {
  type Fleet,
  type MachineSet,
  parseIp,
  parseSubnet,
  scalars,
  SOURCE_ANNOTATION,
} from '@softmetal/contracts';
import { parseJson } from '../document';
import type { Location, Path } from '../problem';

export const MACHINE_API_VERSION = 'machine.openshift.io/v1beta1';
export const MACHINE_NAMESPACE = 'openshift-machine-api';

export const CLUSTER_LABEL = 'machine.openshift.io/cluster-api-cluster';

export function roleLabels(cluster: string, role: string): Record<string, string> {
  return {
    [CLUSTER_LABEL]: cluster,
    'machine.openshift.io/cluster-api-machine-role': role,
    'machine.openshift.io/cluster-api-machine-type': role,
  };
}

/** Each machine becomes a set of its own, and a fleet holds 1000 sets. */
export const MAX_REPLICAS = 1000;

/** A Machine, or the replicas of a MachineSet or of an install-config's pool. */
export interface Machines {
  namespace: string;
  cluster: string;
  names: string[];
  /** The name of the MachineSet or pool, which has no other machines than these. */
  group?: string;
  labels: Record<string, string>;
  config: ProviderConfig;
  /** The name of the network's bridge, in case softmetal has to create the network. */
  bridge?: string;
  /** Where the number of replicas, or the namespace, was left empty. */
  empty: { replicas?: Location; namespace?: Location };
  origin: { name: Location; labels: (path: Path) => Location; config: (path: Path) => Location };
}

export const replicaNames = (stem: string, replicas: number): string[] =>
  Array.from({ length: replicas }, (_, index) => `${stem}-${index}`);

export const SOURCE = 'OpenShift';

export const isFromOpenShift = ({ metadata }: Fleet): boolean =>
  metadata.annotations?.[SOURCE_ANNOTATION] === SOURCE;

/** This annotation on a set names the MachineSet or pool that the set is a replica of. */
export const GROUP_ANNOTATION = 'softmetal.dev/group';

/** This annotation on a set holds the provider config that the set was made from, as JSON. */
export const CONFIG_ANNOTATION = 'softmetal.dev/provider-config';

export const configOf = ({ annotations }: MachineSet): ProviderConfig | undefined =>
  ProviderConfig.safeParse(parseJson(annotations?.[CONFIG_ANNOTATION])).data;

export const PROVIDER_KIND = 'LibvirtMachineProviderConfig';
export const PROVIDER_API_VERSION = 'libvirtproviderconfig.k8s.io/v1alpha1';

/** The installer's default: the address that libvirt's own network has on every host. */
export const DEFAULT_URI = 'qemu+tcp://192.168.122.1/system';

/** Go writes a field that is not set as "". */
export const unlessEmpty = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (value === '' ? undefined : value), schema.optional());

const { text, flag, integer, dnsName, identifier, size } = scalars;

/** No message quotes the URI, because it may hold a login. */
export const LibvirtUri = text
  .refine((uri) => /^qemu(\+\w+)?:\/\//.test(uri) && URL.parse(uri) !== null, {
    error: 'must be a libvirt URI such as qemu:///system or qemu+ssh://HOST/system',
    abort: true,
  })
  .refine((uri) => !URL.parse(uri)?.password, 'must not hold a password, which would be stored');

/** The host that a URI names. Loopback and the installer's default address name none. */
export function hostOf(uri: string | undefined): string | undefined {
  const host = URL.parse(uri ?? '')
    ?.hostname.replace(/^\[|\]$/g, '')
    .toLowerCase();
  return !host || /^(localhost|127\.[\d.]+|::1|192\.168\.122\.1)$/.test(host) ? undefined : host;
}

const NetworkAddress = text.refine(
  (address) => (address.includes('/') ? parseSubnet(address) : parseIp(address)) !== undefined,
  { error: ({ input }) => `${JSON.stringify(input)} is not a CIDR such as 192.168.126.0/24` },
);

/** Kubernetes takes a bare number for bytes. */
const VolumeSize = z.preprocess(
  (value) => (/^\d{7,}$/.test(String(value)) ? `${Math.ceil(Number(value) / 2 ** 20)}Mi` : value),
  size,
);

export const ProviderConfig = z.object({
  apiVersion: text.optional(),
  kind: text.optional(),
  domainMemory: integer(1, 2 ** 30).default(4096),
  domainVcpu: integer(1, 1024).default(2),
  ignKey: unlessEmpty(text),
  ignition: z.object({ userDataSecret: unlessEmpty(dnsName) }).optional(),
  cloudInit: z
    .object({ userDataSecret: unlessEmpty(dnsName), sshAccess: flag.optional() })
    .optional(),
  volume: z
    .object({
      poolName: unlessEmpty(text),
      baseVolumeID: unlessEmpty(text),
      volumeName: unlessEmpty(text),
      volumeSize: VolumeSize.optional(),
    })
    .optional(),
  networkInterfaceName: unlessEmpty(identifier),
  networkInterfaceHostname: unlessEmpty(text),
  networkInterfaceAddress: unlessEmpty(NetworkAddress),
  networkUUID: unlessEmpty(text),
  autostart: flag.default(false),
  uri: unlessEmpty(LibvirtUri),
  firmware: unlessEmpty(text),
  nvram: z.unknown().optional(),
});
export type ProviderConfig = z.infer<typeof ProviderConfig>;
