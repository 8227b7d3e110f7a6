import {
  diskSerial,
  servesDhcp,
  urlHost,
  type BareMetalHosts,
  type BmcEndpoints,
  type BmcScheme,
  type HostView,
  type MachineSet,
  type MachineView,
  type RootDeviceHints,
} from '@softmetal/contracts';
import { type VendorName, VENDORS } from '@softmetal/quirks';
import {
  annotationsOf,
  bareMetalHostName,
  copiedLabels,
  ownLabels,
  SECRET_SUFFIXES,
} from './names';
import { networkDataOf } from './network-data/network-data';
import { bootMacOf, RenderError, type FleetSource, type RenderContext } from './source';

export type BootMode = 'UEFI' | 'UEFISecureBoot' | 'legacy';

function bmcAccess(
  scheme: BmcScheme,
  { redfish, ipmi }: BmcEndpoints,
  vendor: VendorName = 'generic',
) {
  if (scheme === 'ipmi') {
    if (!ipmi) throw new RenderError('the simulator has no IPMI port left for it');
    return { address: `ipmi://${urlHost(ipmi.host)}:${ipmi.port}` };
  }
  const ofVendor: Partial<Record<BmcScheme, string>> = VENDORS[vendor]?.metal3 ?? {};
  // These schemes mean HTTPS, and a BareMetalHost has no field for our certificate authority.
  return {
    address: redfish.replace(/^https/, ofVendor[scheme] ?? scheme),
    disableCertificateVerification: true,
  };
}

function bootModeOf({ firmware, secureBoot }: MachineSet, scheme: BmcScheme): BootMode {
  if (firmware === 'bios') return 'legacy';
  // Metal3 refuses UEFISecureBoot with IPMI, which cannot switch it. The machine has it regardless.
  return secureBoot && scheme !== 'ipmi' ? 'UEFISecureBoot' : 'UEFI';
}

/** Why Metal3 could not boot the set's machines through this scheme. */
export function schemeProblem(
  scheme: BmcScheme,
  set: Pick<MachineSet, 'name' | 'firmware'>,
): string | undefined {
  if (scheme !== 'redfish-uefihttp' || set.firmware === 'uefi') return undefined;
  return `${scheme} needs UEFI, and the set ${set.name} has BIOS firmware; choose another scheme`;
}

/** Adds a remedy to the message with which Metal3's webhook before 0.9 refuses redfish-uefihttp. */
export function explainRefusal(message: string): string {
  if (!message.includes("Unknown BMC type 'redfish-uefihttp'")) return message;
  return `${message}; redfish-uefihttp needs Metal3's operator 0.9 or later: upgrade it, or set bmcScheme to redfish-virtualmedia`;
}

interface Metadata {
  name: string;
  namespace: string;
  labels: Record<string, string>;
}

/** The fields that are ours. `online`, `image`, `userData` and `consumerRef` are its consumer's. */
export interface BareMetalHost {
  apiVersion: 'metal3.io/v1alpha1';
  kind: 'BareMetalHost';
  metadata: Metadata & { annotations?: Record<string, string> };
  spec: {
    bmc: { address: string; credentialsName: string; disableCertificateVerification?: boolean };
    bootMACAddress?: string;
    bootMode: BootMode;
    rootDeviceHints?: RootDeviceHints;
    networkData: { name: string; namespace: string };
    preprovisioningNetworkDataName?: string;
    automatedCleaningMode?: BareMetalHosts['automatedCleaningMode'];
    inspectionMode?: BareMetalHosts['inspectionMode'];
    disablePowerOff?: boolean;
    externallyProvisioned?: boolean;
  };
}

export interface Secret {
  apiVersion: 'v1';
  kind: 'Secret';
  metadata: Metadata;
  type: 'Opaque';
  /** In base64, as the API server gives it back. */
  data: Record<string, string>;
}

interface Objects {
  bareMetalHost: BareMetalHost;
  secrets: [credentials: Secret, networkData: Secret];
  /** The CRD requires `spec.online`. Write this when creating the BareMetalHost, and never after. */
  online: boolean;
}

export type Rendered = { uuid: string } & (Objects | { error: string });

export interface RenderInput {
  loaded: FleetSource;
  /** Machines of this fleet. */
  machines: readonly MachineView[];
  hosts: readonly HostView[];
  /** By the machine's UUID. */
  logins: ReadonlyMap<string, { username: string; password: string }>;
  /** For a fleet that names none. */
  scheme: BmcScheme;
}

export function wantsBareMetalHosts({ fleet }: FleetSource): boolean {
  return fleet.spec.bareMetalHosts?.enabled ?? true;
}

/** One result for each machine, in order, or none at all if the fleet wants no BareMetalHosts. */
export function renderBareMetalHosts(input: RenderInput): Rendered[] {
  const { loaded, machines } = input;
  if (!wantsBareMetalHosts(loaded)) return [];
  const hosts = new Map(input.hosts.map((host) => [host.name, host]));
  const sets = new Map(loaded.fleet.spec.machineSets.map((set) => [set.name, set]));
  return machines.map((machine) => {
    const { uuid } = machine;
    try {
      const set = sets.get(machine.set) ?? refuse(`the fleet has no set ${machine.set}`);
      const host = hosts.get(machine.host) ?? refuse(`its host ${machine.host} has not reported`);
      return { uuid, ...objectsOf({ ...loaded, set, machine, host }, input) };
    } catch (error) {
      if (!(error instanceof RenderError)) throw error;
      return { uuid, error: `${machine.name}: ${error.message}` };
    }
  });
}

function refuse(cause: string): never {
  throw new RenderError(cause);
}

function objectsOf(context: RenderContext, input: RenderInput): Objects {
  const { fleet, set, machine } = context;
  const settings = fleet.spec.bareMetalHosts ?? {};
  const { automatedCleaningMode, inspectionMode, disablePowerOff, externallyProvisioned } =
    settings;
  const scheme = settings.bmcScheme ?? input.scheme;
  const problem = schemeProblem(scheme, set);
  if (problem) refuse(problem);
  const endpoints = machine.bmc ?? refuse('its BMC has no address yet');
  const { username, password } = input.logins.get(machine.uuid) ?? refuse('its login is not known');

  const name = bareMetalHostName(context, machine);
  const { namespace } = fleet.metadata;
  const secret = (suffix: string, entries: Record<string, string>) =>
    secretOf({ name: name + suffix, namespace, labels: ownLabels(context) }, entries);
  const credentials = secret(SECRET_SUFFIXES.credentials, { username, password });
  const network = secret(SECRET_SUFFIXES.networkData, { networkData: networkDataOf(context) });

  const labels = { ...copiedLabels(context), ...set.labels, ...ownLabels(context) };
  const annotations = annotationsOf(context);
  const bootMACAddress = bootMacOf(context);
  const rootDeviceHints = rootDeviceHintsOf(context);
  return {
    bareMetalHost: {
      apiVersion: 'metal3.io/v1alpha1',
      kind: 'BareMetalHost',
      metadata: { name, namespace, labels, ...(annotations && { annotations }) },
      spec: {
        bmc: {
          ...bmcAccess(scheme, endpoints, set.bmc?.vendor),
          credentialsName: credentials.metadata.name,
        },
        ...(bootMACAddress && { bootMACAddress }),
        bootMode: bootModeOf(set, scheme),
        ...(rootDeviceHints && { rootDeviceHints }),
        networkData: { name: network.metadata.name, namespace },
        ...(configuresRamdisk(context) && {
          preprovisioningNetworkDataName: network.metadata.name,
        }),
        ...(automatedCleaningMode && { automatedCleaningMode }),
        ...(inspectionMode && { inspectionMode }),
        ...(disablePowerOff && { disablePowerOff }),
        ...(externallyProvisioned && { externallyProvisioned }),
      },
    },
    secrets: [credentials, network],
    // Metal3 refuses disablePowerOff for a host that is not online.
    online: settings.online ?? (disablePowerOff === true || set.power === 'on'),
  };
}

/**
 * Ironic will not register a host whose ramdisk's network data fails its schema, as a template's may.
 * So a template is used only where the ramdisk would otherwise have no address.
 */
function configuresRamdisk({ fleet, set }: RenderContext): boolean {
  const nic = set.interfaces.find(({ name }) => name === set.bootInterface) ?? set.interfaces[0];
  const network = fleet.spec.networks.find(({ name }) => name === nic?.network);
  if (!network) return false;
  const isStatic =
    network.subnet !== undefined && (!servesDhcp(network) || network.subnet.includes(':'));
  return !set.networkDataTemplate || isStatic;
}

/** A device's name depends on its bus and on the order of probing. Its serial number does not. */
export function rootDeviceHintsOf({
  set,
  machine,
}: Pick<RenderContext, 'set' | 'machine'>): RootDeviceHints | undefined {
  if (Object.keys(set.rootDeviceHints ?? {}).length > 0) return set.rootDeviceHints;
  const [first] = set.disks;
  return first && { serialNumber: first.serial ?? diskSerial(machine.uuid, 0) };
}

function secretOf(metadata: Metadata, entries: Record<string, string>): Secret {
  const data = Object.fromEntries(
    Object.entries(entries).map(([key, text]) => [key, Buffer.from(text).toString('base64')]),
  );
  return { apiVersion: 'v1', kind: 'Secret', metadata, type: 'Opaque', data };
}
