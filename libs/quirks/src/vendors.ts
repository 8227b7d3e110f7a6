/** What each vendor's BMC calls itself and its resources. None was compared with hardware. */
import { isA, type Json, partOf, pathOf, refusal, type Transformation } from './exchange';
import type { QuirkName } from './quirks';

export const VENDOR_NAMES = ['generic', 'dell', 'hpe', 'supermicro'] as const;
export type VendorName = (typeof VENDOR_NAMES)[number];

export interface Vendor {
  /** The service root's `Vendor`. */
  name: string;
  /** These two are the System's, and those of the guest's SMBIOS. */
  manufacturer: string;
  product: string;
  bmc: { model: string; version: string };
  /** The IANA enterprise number, for IPMI. */
  enterprise: number;
  /** The IDs that take the place of the machine's UUID. */
  ids: { Systems: string; Managers: string; Chassis: string };
  /** The IDs that take the place of `Cd` and `Usb`. */
  media: { Cd: string; Usb: string };
  /** Metal3's names for its Redfish drivers, where the vendor has its own. */
  metal3?: { redfish: string; 'redfish-virtualmedia': string };
  quirks: readonly QuirkName[];
  oem?: Transformation;
}

const IMPORT = 'Actions/Oem/EID_674_Manager.ImportSystemConfiguration';
const BOOT_DEVICES = new Map([
  ['VCD-DVD', 'Cd'],
  ['VFDD', 'Usb'],
  ['PXE', 'Pxe'],
  ['HDD', 'Hdd'],
]);

/** Ironic's `idrac` driver boots virtual media by importing two attributes. */
const importSystemConfiguration: Transformation = {
  request(exchange) {
    const { method, path, body } = exchange;
    if (method !== 'POST' || path !== `/Managers/*/${IMPORT}`) return undefined;
    const found = String(body?.ImportBuffer).matchAll(/<Attribute Name="([^"<]*)">([^<]*)</g);
    const attributes = new Map([...found].map(([, name, value = '']) => [name, value.trim()]));
    const target = BOOT_DEVICES.get(attributes.get('ServerBoot.1#FirstBootDevice') ?? '');
    const once = attributes.get('ServerBoot.1#BootOnce');
    if (!target || attributes.size > (once === undefined ? 1 : 2)) {
      const message = 'Only ServerBoot.1#FirstBootDevice and ServerBoot.1#BootOnce are imported.';
      return refusal(400, 'IDRAC.2.7.SYS055', message);
    }
    const Boot = {
      BootSourceOverrideTarget: target,
      BootSourceOverrideEnabled: once === 'Disabled' ? 'Continuous' : 'Once',
    };
    return { ...exchange, method: 'PATCH', path: '/Systems/*', headers: {}, body: { Boot } };
  },
  reply(document): Json | undefined {
    if (!isA(document, 'Manager')) return undefined;
    const action = { target: `${pathOf(document)}/${IMPORT}` };
    const Oem = { 'OemManager.v1_4_0#OemManager.ImportSystemConfiguration': action };
    return { ...document, Actions: { ...partOf(document, 'Actions'), Oem } };
  },
};

/** A generic BMC is our own, and so has no entry. */
export const VENDORS: Record<VendorName, Vendor | undefined> = {
  generic: undefined,
  dell: {
    name: 'Dell',
    manufacturer: 'Dell Inc.',
    product: 'PowerEdge R640',
    // Ironic's plain Redfish driver refuses virtual media on any major version but 6 and 7.
    bmc: { model: '14G Monolithic', version: '7.00.00.00' },
    enterprise: 674,
    ids: {
      Systems: 'System.Embedded.1',
      Managers: 'iDRAC.Embedded.1',
      Chassis: 'System.Embedded.1',
    },
    media: { Cd: 'CD', Usb: 'RemovableDisk' },
    metal3: { redfish: 'idrac-redfish', 'redfish-virtualmedia': 'idrac-virtualmedia' },
    quirks: ['busy-after-volume-delete', 'volume-delete-without-apply-time', 'task-starts-new'],
    oem: importSystemConfiguration,
  },
  hpe: {
    name: 'HPE',
    manufacturer: 'HPE',
    product: 'ProLiant DL360 Gen10',
    bmc: { model: 'iLO 5', version: '2.72' },
    enterprise: 47196,
    ids: { Systems: '1', Managers: '1', Chassis: '1' },
    media: { Cd: '2', Usb: '1' },
    metal3: { redfish: 'ilo5-redfish', 'redfish-virtualmedia': 'ilo5-virtualmedia' },
    quirks: ['no-boot-change-in-post', 'power-change-busy', 'eject-needs-body'],
  },
  supermicro: {
    name: 'Supermicro',
    manufacturer: 'Supermicro',
    product: 'SYS-510T-MR',
    bmc: { model: 'ASPEED', version: '1.01.06' },
    enterprise: 10876,
    ids: { Systems: '1', Managers: '1', Chassis: '1' },
    media: { Cd: 'VirtualMedia1', Usb: 'VirtualMedia2' },
    quirks: [
      'usb-cd-target',
      'override-resets-to-once',
      'insert-without-flags',
      'no-query-in-image-url',
    ],
  },
};
