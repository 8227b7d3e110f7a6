/** LibvirtMachineProviderConfig, in every version that cluster-api-provider-libvirt has had. */
import * as z from 'zod';
import { parseIp, parseSubnet, scalars } from '@softmetal/contracts';

export const PROVIDER_KIND = 'LibvirtMachineProviderConfig';
export const PROVIDER_API_VERSION = 'libvirtproviderconfig.k8s.io/v1alpha1';

/** The installer's default: the address that libvirt's own network has on every host. */
export const DEFAULT_URI = 'qemu+tcp://192.168.122.1/system';

/** Go writes a field that is not set as "". */
export const unlessEmpty = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (value === '' ? undefined : value), schema.optional());

const { text, flag, integer, dnsName, identifier, size } = scalars;

/** No message repeats it, since it may hold a login. */
export const LibvirtUri = text
  .refine((uri) => /^qemu(\+\w+)?:\/\//.test(uri) && URL.parse(uri) !== null, {
    error: 'must be a libvirt URI such as qemu:///system or qemu+ssh://HOST/system',
    abort: true,
  })
  .refine((uri) => !URL.parse(uri)?.password, 'must not hold a password, which would be stored');

/** The host that a URI names. */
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
