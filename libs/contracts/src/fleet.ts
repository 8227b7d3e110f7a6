/**
 * The Fleet, as users write it. Parsing fills in defaults, and its result parses to itself.
 * Rules that span fields are in libs/manifests, and fields.ts says when a change to each applies.
 */
import * as z from 'zod';
import { BareMetalHosts, NetworkDataTemplateRef, RootDeviceHints } from './bare-metal-hosts';
import { BmcProfile } from './bmc-profile';
import { Network } from './network';
import {
  absolutePath,
  annotations,
  cpuList,
  decimal,
  diskSerialNumber,
  dnsLabel,
  dnsName,
  flag,
  identifier,
  integer,
  labels,
  linkName,
  port,
  size,
  text,
  textOf,
  wwn,
} from './scalars';
import { Simulation } from './simulation';

export const FLEET_API_VERSION = 'softmetal.dev/v1';
export const DEFAULT_NAMESPACE = 'default';
export const MAX_NETWORKS = 64;

/** The annotation that names the kind which a Fleet was converted from. */
export const SOURCE_ANNOTATION = 'softmetal.dev/source';

export const LabelSelector = z.strictObject({
  matchLabels: labels.optional().describe('Labels that a host must all have.'),
  matchExpressions: z
    .array(
      z.strictObject({
        key: text.describe("A label's name."),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('As in Kubernetes.'),
        values: z.array(text).optional().describe('For In and NotIn.'),
      }),
    )
    .optional()
    .describe('Conditions that a host must all meet.'),
});
export type LabelSelector = z.infer<typeof LabelSelector>;

/** Either url and sha256, or volume. */
export const Image = z.strictObject({
  url: text.optional().describe('A qcow2 or raw image, over HTTP or HTTPS.'),
  sha256: textOf(
    z
      .string()
      .regex(/^[0-9a-f]{64}$/i, 'must be 64 hexadecimal digits, as sha256sum prints them')
      .toLowerCase(),
  )
    .optional()
    .describe('The checksum of the file at url.'),
  volume: text.optional().describe("The name or path of a volume in one of the host's pools."),
  pool: text.optional().describe("The volume's pool. Default: whichever has it."),
});
export type Image = z.infer<typeof Image>;

/** Returns a key that is equal for two images which are named in the same way. */
export const imageKey = ({ url, sha256, volume, pool }: Image): string =>
  JSON.stringify(url === undefined ? { volume, pool } : { url, sha256 });

export const Disk = z.strictObject({
  size: size
    .optional()
    .describe("It is required without an image, and can grow later. Default: the image's."),
  image: Image.optional().describe('The disk starts as a copy-on-write clone of this.'),
  bus: z
    .enum(['virtio', 'scsi', 'sata', 'nvme'])
    .default('virtio')
    .describe('How the guest sees the disk. nvme needs libvirt 8.2 or later.'),
  serial: diskSerialNumber
    .optional()
    .describe(
      "Up to 20 characters. Default: the start of the machine's UUID, and the disk's index.",
    ),
  wwn: wwn.optional().describe('The World Wide Name of a scsi disk: 16 hexadecimal digits.'),
  rotational: flag
    .optional()
    .describe('false makes a scsi or sata disk an SSD. Default: true, except on nvme.'),
  sparse: flag.default(true).describe("false allocates the disk's first size at once."),
  folder: absolutePath
    .optional()
    .describe(
      "The pool's folder, which no other pool of the host may have. Default: the agent's --pool-dir.",
    ),
});
export type Disk = z.infer<typeof Disk>;

export const Interface = z.strictObject({
  name: identifier.describe('Such as eth0.'),
  network: identifier.describe("The name of one of the fleet's networks."),
});
export type Interface = z.infer<typeof Interface>;

export const HugepageSize = z.enum(['2Mi', '1Gi']);
export type HugepageSize = z.infer<typeof HugepageSize>;

export const Firmware = z.enum(['uefi', 'bios']);
export type Firmware = z.infer<typeof Firmware>;

/** The documents of cloud-init's NoCloud source. */
export const CloudInit = z.strictObject({
  userData: z.string().optional().describe('Such as a #cloud-config document.'),
  metaData: z.string().optional().describe("Default: the machine's UUID and name."),
  networkConfig: z.string().optional().describe("In cloud-init's format."),
});
export type CloudInit = z.infer<typeof CloudInit>;

/** The fields that the agent turns into a libvirt domain and its disks. */
const hardwareFields = {
  vcpus: integer(1, 1024).describe('Virtual CPUs.'),
  memory: size.describe(
    'A size with a unit, such as 8Gi. It is at least 64Mi, and a multiple of hugepages.',
  ),
  cpuPolicy: z
    .enum(['shared', 'dedicated'])
    .default('shared')
    .describe('shared floats within one cell; dedicated is pinned to whole cores.'),
  hugepages: HugepageSize.optional().describe('Backs the memory with pages of this size.'),
  firmware: Firmware.default('uefi').describe('OVMF, or SeaBIOS.'),
  disks: z.array(Disk).max(16).default([]).describe('Up to 16 disks for each machine.'),
  interfaces: z
    .array(Interface)
    .max(16)
    .default([])
    .describe("Up to 16 NICs, each on one of the fleet's networks."),
  boot: z
    .array(z.enum(['disk', 'network']))
    .min(1)
    .default(['disk', 'network'])
    .describe('The boot order, where the BMC overrides nothing.'),
  bootInterface: identifier
    .optional()
    .describe('The interface that boots from the network. Default: the first.'),
  vnc: flag
    .optional()
    .describe("A VNC console on the agent's --bind address, with a password for each machine."),
  tpm: flag.optional().describe('An emulated TPM 2.0.'),
  secureBoot: flag.optional().describe("UEFI Secure Boot, with the distribution's keys."),
  autostart: flag
    .optional()
    .describe('Whether libvirt starts it when the host boots. Default: left as it is.'),
};

/** The fields that the agent acts on once, when it makes a machine. */
const firstBootFields = {
  ignition: z
    .string()
    .optional()
    .describe(
      'An Ignition config as JSON, which a new guest finds in the fw_cfg entry opt/com.coreos/config.',
    ),
  ignitionVolume: text
    .optional()
    .describe("In place of ignition: the name or path of a volume in one of the host's pools."),
  cloudInit: z
    .preprocess((value) => (typeof value === 'string' ? { userData: value } : value), CloudInit)
    .optional()
    .describe("The documents of a new machine's read-only NoCloud disk. Text stands for userData."),
  selfTest: z
    .enum(['none', 'power', 'dhcp'])
    .default('power')
    .describe(
      'What a new machine must pass to be Ready. power starts and stops it through its BMC. dhcp also waits for its request, on a managed IPv4 network.',
    ),
  power: z
    // YAML 1.1 tools, kubectl among them, turn a bare on or off into a boolean.
    .preprocess(
      (value) => {
        const { data: isOn } = flag.safeParse(value);
        return isOn === undefined ? value : isOn ? 'on' : 'off';
      },
      z.enum(['on', 'off']),
    )
    .default('off')
    .describe("The state that a new machine is left in. After that, power is the BMC's."),
};

/** The fields that say how many machines there are, and where. No host is sent them. */
const schedulingFields = {
  name: dnsLabel.describe("A part of each machine's name: lower-case letters, digits and dashes."),
  replicas: integer(0, 100_000).optional().describe('Machines across the fleet. Default: 1.'),
  perHost: integer(0, 1000)
    .optional()
    .describe('Machines on each selected host, in place of replicas.'),
  spreadBy: text.optional().describe('Spreads replicas evenly over a host label, or over "host".'),
  machineName: dnsName.optional().describe('The whole name of the machine of a set of one.'),
  host: text
    .optional()
    .describe('The name or an address of the host. An address that no host has rules none out.'),
};

/** The fields that only selectors, exports and the annotator read. */
const metadataFields = {
  labels: labels.default({}).describe('For each machine and its BareMetalHost.'),
  annotations: annotations
    .optional()
    .describe("For each machine's BareMetalHost, and for other tools."),
  rootDeviceHints: RootDeviceHints.optional(),
  networkDataTemplate: NetworkDataTemplateRef.optional(),
};

/** What the machines of a set have in common, and their hosts are sent. */
export const Shape = z.strictObject({
  ...hardwareFields,
  ...firstBootFields,
  bmc: BmcProfile.optional(),
  simulation: Simulation.optional(),
});
export type Shape = z.infer<typeof Shape>;

export const MachineSet = z.strictObject({
  ...schedulingFields,
  ...Shape.shape,
  ...metadataFields,
});
export type MachineSet = z.infer<typeof MachineSet>;

const fitsIpmi = (maxBytes: number) =>
  textOf(
    z
      .string()
      .min(1)
      .regex(/^\P{Cc}*$/u, 'must not contain control characters')
      .refine(
        (value) => Buffer.byteLength(value) <= maxBytes,
        `is too long: IPMI takes ${maxBytes} bytes at most`,
      ),
  );

export const BmcUsername = fitsIpmi(16).refine(
  (name) => !name.includes(':'),
  'must not contain ":", which ends the name in HTTP Basic authentication',
);
export const BmcPassword = fitsIpmi(20);

const SecretRef = z
  .strictObject({
    name: dnsName.describe("The Secret's name."),
    namespace: dnsLabel.optional().describe("Default: the fleet's."),
  })
  .describe('A Secret with the keys username and password.');

const Bmc = z.strictObject({
  credentials: z
    .strictObject({
      username: BmcUsername.optional().describe('16 bytes at most.'),
      password: BmcPassword.optional().describe('20 bytes at most.'),
      sealedPassword: text.optional().describe('In place of password, as `get fleets` prints it.'),
      secretRef: SecretRef.optional(),
    })
    .optional()
    .describe('Default: user admin, with one password per machine.'),
  secretRef: SecretRef.optional(),
  firstPort: port.default(6231).describe('Each BMC of a host takes the next free port from here.'),
  network: identifier
    .optional()
    .describe('Gives each BMC an address of its own on this network, with ports 623 and 443.'),
});

export const FleetSpec = z.strictObject({
  hostSelector: LabelSelector.optional().describe(
    'The hosts that the fleet may use. Default: every host.',
  ),
  cpuExclude: cpuList
    .optional()
    .describe('Host CPUs that no machine of this fleet runs on, such as 0-3,56,^2.'),
  cpuOvercommit: decimal(1, 1000).default(8).describe('Shared vCPUs per host thread.'),
  vmBridge: linkName
    .optional()
    .describe("The interface whose address goes on the Node. Default: the first network's bridge."),
  bmc: Bmc.prefault({}).describe("The login and the addresses of the machines' BMCs."),
  bareMetalHosts: BareMetalHosts.optional(),
  networks: z
    .array(Network)
    .max(MAX_NETWORKS)
    .default([])
    .describe('Up to 64 networks that the machines are connected to.'),
  machineSets: z
    .array(MachineSet)
    .max(1000)
    .describe('Up to 1,000 groups of machines that are alike.'),
});
export type FleetSpec = z.infer<typeof FleetSpec>;

export const FleetRef = z.object({ name: dnsName, namespace: dnsLabel.default(DEFAULT_NAMESPACE) });
export type FleetRef = z.infer<typeof FleetRef>;

export const Fleet = z.strictObject({
  apiVersion: z.literal(FLEET_API_VERSION),
  kind: z.literal('Fleet'),
  metadata: z.strictObject({
    ...FleetRef.shape,
    labels: labels.optional(),
    annotations: annotations.optional(),
  }),
  spec: FleetSpec,
});
export type Fleet = z.infer<typeof Fleet>;

export function isIgnition(text: string): boolean {
  try {
    return /"ignition":\{.*"version":"/.test(JSON.stringify(JSON.parse(text)));
  } catch {
    return false;
  }
}
