/** The XML that a machine is started from: its definition, with the BMC's settings laid over it. */
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import {
  type EditableXmlElement,
  editXml,
  isAtLeast,
  type LibvirtVersion,
  qemuArguments,
  type XmlElement,
} from '@softmetal/libvirt';
import type { StartSettings } from '../bmc';
import {
  type BiosAttributes,
  BiosChange,
  effectiveBios,
  type Firmware,
  firmwareOf,
  nicBootName,
  SecureBootKeys,
} from '../bmc/bios';
import { topologyUnder } from '../bmc/bios-rules';
import { BootDevice } from '../bmc/boot-override';
import { AttachedImage, ImageSlot } from '../bmc/media';
import { AttachedVolume } from '../bmc/raid';
import { bootFirst, bootingNics, removeBootOrder } from './boot-order';
import { addDrives, addVolume } from './drives';
import { biosOf, identityOf, named, topologyOf, VIRTUALIZATION_FEATURES } from './hardware';

const NAMESPACE = 'https://softmetal.dev/xmlns/start/1';

const MENU_WAIT_MS = 5000;
/** The most that QEMU takes. The BMC's key ends the wait. */
const SETUP_WAIT_MS = 65_535;

const Started = z.object({
  first: BootDevice.or(z.literal('any')).nullable(),
  bios: BiosChange,
  images: z.partialRecord(ImageSlot, AttachedImage.optional()),
  biosVersion: z.string().optional(),
  keys: SecureBootKeys.optional(),
  volumes: z.array(AttachedVolume).optional(),
});

/** The firmware to start with, unless it is the definition's own, with the definition's variables. */
export function otherFirmware(
  domain: XmlElement,
  { bios, keys }: StartSettings,
): Firmware | undefined {
  const defined = biosOf(domain);
  const wanted = effectiveBios(defined, bios);
  const same = wanted.BootMode === defined.BootMode && wanted.SecureBoot === defined.SecureBoot;
  const firmware = firmwareOf(wanted);
  return same && !(keys && firmware.secureBoot) ? undefined : firmware;
}

/** `nvram` is where UEFI keeps its variables, if `otherFirmware` is UEFI. */
export function overlay(definition: string, settings: StartSettings, nvram?: string): string {
  return editXml(definition, (domain) => {
    const defined = biosOf(domain);
    const wanted = effectiveBios(defined, settings.bios);
    const os = ensure(domain, 'os');

    const firmware = otherFirmware(domain, settings);
    if (firmware) useFirmware(domain, firmware, settings.keys, nvram);
    if (settings.first === 'setup') {
      setMenu(os, SETUP_WAIT_MS);
      if (wanted.BootMode === 'Legacy') showBiosOnSerial(domain);
    } else if (wanted.BootMenu !== defined.BootMenu) {
      setMenu(os, wanted.BootMenu === 'Enabled' ? MENU_WAIT_MS : undefined);
    }
    if (wanted.ProcVirtualization !== defined.ProcVirtualization) {
      setVirtualization(domain, wanted.ProcVirtualization);
    }
    if (wanted.LogicalProc !== defined.LogicalProc) setThreads(domain, wanted);
    if (settings.first === 'http' && !settings.images.http) disablePxe(domain);
    showInSmbios(domain, settings);
    for (const volume of settings.volumes ?? []) addVolume(ensure(domain, 'devices'), volume);
    addDrives(ensure(domain, 'devices'), settings.images);

    for (const nic of domain.child('devices')?.children('interface') ?? [])
      if (settings.linksDown?.includes(macOf(nic))) setLink(nic, false);

    const asDefined = bootingNics(domain);
    const booting = asDefined.map((boots, index) => {
      const attribute = wanted[nicBootName(index)];
      return attribute ? attribute === 'NetworkBoot' : boots;
    });
    if (settings.first === 'any') removeBootOrder(domain);
    else
      bootFirst(
        domain,
        settings.first,
        isDeepStrictEqual(booting, asDefined) ? undefined : booting,
      );

    // The record lasts exactly as long as the process, whatever else restarts.
    const metadata = ensure(domain, 'metadata');
    metadata.child('start', NAMESPACE)?.remove();
    const record = JSON.stringify(Started.parse(settings));
    metadata.append({ 'bmc:start': { '@xmlns:bmc': NAMESPACE, '#': record } });
  });
}

/**
 * Before 8.6, libvirt needs a `<loader>` beside the firmware's features (see its
 * docs/kbase/secureboot.rst). Later releases refuse `<loader secure='no'/>` there.
 */
export function adaptToLibvirt(xml: string, version: LibvirtVersion): string {
  if (isAtLeast(version, 8, 6)) return xml;
  return editXml(xml, (domain) => {
    const os = ensure(domain, 'os');
    const features = os.child('firmware')?.children('feature');
    const secure = named(features, 'secure-boot')?.attribute('enabled');
    if (secure !== undefined && !os.child('loader')) os.append({ loader: { '@secure': secure } });
  });
}

/** Undefined for a process that was started from the definition alone. */
export function settingsOf(running: XmlElement): StartSettings | undefined {
  const record = running.child('metadata')?.child('start', NAMESPACE)?.text;
  return record === undefined ? undefined : Started.safeParse(JSON.parse(record)).data;
}

export const macOf = (nic: XmlElement): string =>
  nic.child('mac')?.attribute('address')?.toLowerCase() ?? '';

export function setLink(nic: EditableXmlElement, up: boolean): void {
  ensure(nic, 'link').setAttribute('state', up ? 'up' : 'down');
}

function ensure(parent: EditableXmlElement, name: string): EditableXmlElement {
  if (!parent.child(name)) parent.append({ [name]: {} });
  const child = parent.child(name);
  if (!child) throw new TypeError(`<${name}> was not added to <${parent.name}>`);
  return child;
}

function useFirmware(
  domain: EditableXmlElement,
  { mode, secureBoot }: Firmware,
  keys: SecureBootKeys | undefined,
  nvram?: string,
): void {
  const os = ensure(domain, 'os');
  for (const name of ['firmware', 'loader', 'nvram', 'bios']) os.child(name)?.remove();
  os.setAttribute('firmware', mode === 'uefi' ? 'efi' : undefined);
  if (mode === 'bios') {
    showBiosOnSerial(domain);
    return;
  }

  // libvirt finds the distribution's build that has these features, and its template of variables.
  const wanted = {
    'enrolled-keys': secureBoot && keys?.enrolled !== false,
    'secure-boot': secureBoot,
  };
  const feature = Object.entries(wanted).map(([name, enabled]) => ({
    '@name': name,
    '@enabled': enabled ? 'yes' : 'no',
  }));
  os.append({ firmware: { feature } });
  os.append({ nvram });
  const features = ensure(domain, 'features');
  ensure(features, 'acpi');
  // Without SMM, a guest could write its own keys to the flash.
  if (secureBoot) ensure(features, 'smm').setAttribute('state', 'on');
}

function showBiosOnSerial(domain: EditableXmlElement): void {
  if (!domain.child('devices')?.child('serial')) return;
  ensure(ensure(domain, 'os'), 'bios').setAttribute('useserial', 'yes');
}

/**
 * OVMF tries HTTP boot on a NIC only after the iPXE in its ROM and its own PXE have failed. It has a
 * driver of its own for virtio alone, so other NICs keep their ROM.
 */
function disablePxe(domain: EditableXmlElement): void {
  const entry = ['IPv4', 'IPv6'].map((family) => ({
    '@name': `opt/org.tianocore/${family}PXESupport`,
    '#': 'no',
  }));
  domain.append({ sysinfo: { '@type': 'fwcfg', entry } });
  for (const nic of domain.child('devices')?.children('interface') ?? []) {
    if (!nic.child('model')?.attribute('type')?.startsWith('virtio')) continue;
    nic.child('rom')?.remove();
    nic.append({ rom: { '@enabled': 'no' } });
  }
}

function setMenu(os: EditableXmlElement, waitMs: number | undefined): void {
  const menu = ensure(os, 'bootmenu');
  menu.setAttribute('enable', waitMs === undefined ? 'no' : 'yes');
  menu.setAttribute('timeout', waitMs);
}

function setVirtualization(
  domain: EditableXmlElement,
  wanted: BiosAttributes['ProcVirtualization'],
): void {
  const cpu = ensure(domain, 'cpu');
  for (const feature of cpu.children('feature')) {
    if (VIRTUALIZATION_FEATURES.includes(feature.attribute('name') ?? '')) feature.remove();
  }
  if (wanted === 'Enabled') return;
  // A feature can only be disabled in a named model. This one is QEMU's default.
  if ((cpu.attribute('mode') ?? 'custom') === 'custom' && !cpu.child('model'))
    cpu.append({ model: 'qemu64' });
  cpu.append({
    feature: VIRTUALIZATION_FEATURES.map((name) => ({ '@policy': 'disable', '@name': name })),
  });
}

/** Each core's first thread keeps its pin. */
function setThreads(domain: EditableXmlElement, wanted: BiosAttributes): void {
  const defined = topologyOf(domain);
  const { sockets, cores, threads } = topologyUnder(wanted, defined);
  const topology = ensure(ensure(domain, 'cpu'), 'topology');
  for (const [name, count] of Object.entries({ sockets, cores, threads }))
    topology.setAttribute(name, count);
  if (threads > defined.threads) revealThreads(domain);
  if (threads >= defined.threads) return;

  domain.child('vcpus')?.remove();
  ensure(domain, 'vcpu').setText(String(sockets * cores));
  for (const pin of domain.child('cputune')?.children('vcpupin') ?? []) {
    const core = Number(pin.attribute('vcpu')) / defined.threads;
    if (Number.isInteger(core)) pin.setAttribute('vcpu', core);
    else pin.remove();
  }
}

/**
 * The guest of an AMD processor learns of its threads only through the feature topoext. KVM offers that
 * on any host. QEMU's emulator, which calls itself AMD, lacks it, and so has to call itself Intel.
 */
function revealThreads(domain: EditableXmlElement): void {
  const cpu = ensure(domain, 'cpu');
  if (domain.attribute('type') !== 'kvm') {
    domain.append(qemuArguments('-global', 'x86_64-cpu.vendor=GenuineIntel'));
  } else if (cpu.attribute('mode') === 'host-passthrough') {
    if (named(cpu.children('feature'), 'topoext')) return;
    cpu.append({ feature: { '@policy': 'require', '@name': 'topoext' } });
  }
}

/** Gives the guest the identity and the BIOS version that the BMC reports. */
function showInSmbios(
  domain: EditableXmlElement,
  { bios, biosVersion, identity }: StartSettings,
): void {
  const defined = identityOf(domain);
  const smbios = ensure(ensure(domain, 'os'), 'smbios');
  // A guest keeps a copy of its host's tables until one of these is set.
  if (smbios.attribute('mode') === 'host' && !(bios.SerialNumber ?? biosVersion ?? identity))
    return;
  const tables = () =>
    domain.children('sysinfo').find((info) => info.attribute('type') === 'smbios');
  if (smbios.attribute('mode') !== 'sysinfo') tables()?.remove();
  smbios.setAttribute('mode', 'sysinfo');
  if (!tables()) domain.append({ sysinfo: { '@type': 'smbios' } });

  const set = (type: string, name: string, text: string, { replace = true } = {}) => {
    const table = ensure(tables() ?? domain, type);
    const entry = table.children('entry').find((each) => each.attribute('name') === name);
    if (!entry) table.append({ entry: { '@name': name, '#': text } });
    else if (replace) entry.setText(text);
  };
  set('system', 'serial', bios.SerialNumber ?? defined.serial);
  for (const [name, text] of Object.entries(identity ?? {})) set('system', name, text);
  set('bios', 'version', biosVersion ?? defined.biosVersion);
  // Our table replaces the firmware's own, and Linux turns features off for a BIOS without a date.
  set('bios', 'vendor', identity?.manufacturer ?? 'softmetal', { replace: false });
  set('bios', 'date', '01/01/2025', { replace: false });
}
