/** The ways in which real BMCs depart from what clients expect. The manual is written from this table. */
import {
  type Exchange,
  isA,
  type Json,
  partOf,
  pathOf,
  refusal,
  type Transformation,
  without,
} from './exchange';

export interface Quirk extends Transformation {
  seenOn: string;
  behaviour: string;
  /** A repository and a file in it. A repository without an owner is OpenStack's. */
  source: string;
  /** The first release that copes with it, if a client has had to. */
  handledBy?: string;
}

/** How long a BMC that has just done something stays busy. Real ones vary, and take longer. */
const BUSY_MS = 3000;

const SYSTEM = '/Systems/*';
const TARGETS = 'BootSourceOverrideTarget@Redfish.AllowableValues';
const SPANS = 'BootSourceOverrideEnabled@Redfish.AllowableValues';
const APPLY_TIME = '@Redfish.OperationApplyTime';
const IDLE_SLOT = 'Slot_0';

const posts = ({ method, path }: Exchange, action: string): boolean =>
  method === 'POST' && path.endsWith(`.${action}`);

const inserts = (exchange: Exchange): boolean => posts(exchange, 'InsertMedia');
const switchesPower = (exchange: Exchange): boolean =>
  posts(exchange, 'Reset') && !exchange.path.startsWith('/Managers');
const deletesVolume = ({ method, path }: Exchange): boolean =>
  method === 'DELETE' && path.includes('/Volumes/');

/** The `Boot` of a PATCH of the System. */
const bootIn = ({ method, path, body }: Exchange): Json | undefined =>
  method === 'PATCH' && path === SYSTEM && body?.Boot !== undefined
    ? partOf(body, 'Boot')
    : undefined;

const withBoot = (object: Json | undefined, change: Json): Json => ({
  ...object,
  Boot: { ...partOf(object, 'Boot'), ...change },
});

const listIn = (object: Json, key: string): unknown[] => [object[key] ?? []].flat();

const notInList = (value: string, property: string) =>
  refusal(400, 'Base.1.8.PropertyValueNotInList', `${value} is not a value of ${property}.`, {
    MessageArgs: [value, property],
  });

const notAllowed = () =>
  refusal(405, 'Base.1.12.OperationNotAllowed', 'This resource does not take that request.');

const missing = (path: string) =>
  refusal(404, 'Base.1.12.ResourceMissingAtURI', `There is no resource at ${path}.`);

export const QUIRKS = {
  // The rows apply in this order. This one comes first, so that those after it see the System's PATCH.
  'boot-via-settings': {
    seenOn: 'Nokia',
    behaviour: "A boot override must go to the System's settings object, `SD`.",
    source: 'sushy:sushy/tests/unit/json_samples/settings-nokia.json',
    handledBy: 'sushy 4.1.1',
    request(exchange) {
      if (exchange.path === `${SYSTEM}/SD`) return { ...exchange, path: SYSTEM };
      const message = 'Boot is changed through the settings object.';
      return bootIn(exchange) && refusal(400, 'Base.1.5.PropertyNotWritable', message);
    },
    reply(document, path) {
      if (!isA(document, 'ComputerSystem')) return undefined;
      const SettingsObject = { '@odata.id': `${pathOf(document)}/SD` };
      if (!path.endsWith('/SD')) {
        const type = '#Settings.v1_4_0.Settings';
        return { ...document, '@Redfish.Settings': { '@odata.type': type, SettingsObject } };
      }
      const { '@odata.type': type, Boot } = document;
      return { ...SettingsObject, '@odata.type': type, Id: 'SD', Name: 'Settings', Boot };
    },
  },
  'usb-cd-target': {
    seenOn: 'Supermicro',
    behaviour:
      'The virtual CD boots only as the target `UsbCd`. `Cd` is accepted, and finds no disc. sushy looks for this only under the vendor `supermicro`.',
    source: 'sushy:sushy/resources/system/system.py',
    handledBy: 'sushy 4.0',
    request(exchange) {
      const target = bootIn(exchange)?.BootSourceOverrideTarget;
      if (target !== 'UsbCd' && target !== 'Cd') return undefined;
      const BootSourceOverrideTarget = target === 'UsbCd' ? 'Cd' : 'None';
      return { ...exchange, body: withBoot(exchange.body, { BootSourceOverrideTarget }) };
    },
    reply(document) {
      if (!isA(document, 'ComputerSystem')) return undefined;
      const boot = partOf(document, 'Boot');
      return withBoot(document, {
        [TARGETS]: [...listIn(boot, TARGETS), 'UsbCd'],
        ...(boot.BootSourceOverrideTarget === 'Cd' && { BootSourceOverrideTarget: 'UsbCd' }),
      });
    },
  },
  'override-resets-to-once': {
    seenOn: 'Supermicro',
    behaviour:
      'A boot target that is set without `BootSourceOverrideEnabled` resets that to `Once`.',
    source: 'ironic:releasenotes/notes/supermicro-redfish-override-enabled-aa51686ed33d3061.yaml',
    handledBy: 'Ironic 16.2',
    request(exchange) {
      const boot = bootIn(exchange);
      if (!boot?.BootSourceOverrideTarget || boot.BootSourceOverrideEnabled) return undefined;
      return { ...exchange, body: withBoot(exchange.body, { BootSourceOverrideEnabled: 'Once' }) };
    },
  },
  'no-continuous-boot': {
    seenOn: 'Lenovo XCC',
    behaviour: 'A `Continuous` boot override gets 400.',
    source: 'bmc-toolbox/bmclib:providers/lenovo/boot.go',
    handledBy: 'Ironic 15.1',
    request: (exchange) =>
      bootIn(exchange)?.BootSourceOverrideEnabled === 'Continuous'
        ? notInList('Continuous', 'BootSourceOverrideEnabled')
        : undefined,
    reply: (document) =>
      isA(document, 'ComputerSystem')
        ? withBoot(document, { [SPANS]: ['Disabled', 'Once'] })
        : undefined,
  },
  'no-boot-change-in-post': {
    seenOn: 'HPE iLO',
    behaviour: 'A boot override gets 400 during the power-on self-test, which lasts 3 s.',
    source: 'ironic:ironic/drivers/modules/redfish/management.py',
    handledBy: 'Ironic 34.0',
    request: (exchange) =>
      bootIn(exchange) && exchange.bmc.isInPost
        ? refusal(400, 'iLO.2.15.UnableToModifyDuringSystemPOST', 'The system is in its self-test.')
        : undefined,
  },
  'power-change-busy': {
    seenOn: 'HPE iLO',
    behaviour: 'A power action within 3 s of a change of power gets 400.',
    source: 'sushy:sushy/connector.py',
    handledBy: 'sushy 4.5',
    request: (exchange) =>
      switchesPower(exchange) && exchange.bmc.msSincePowerChange < BUSY_MS
        ? refusal(400, 'iLO.2.15.InvalidOperationForSystemState', 'The power has just changed.')
        : undefined,
  },
  'power-on-conflict': {
    seenOn: 'Dell iDRAC 10',
    behaviour: '`On` within 3 s of a power-off gets 409.',
    source: 'ironic:ironic/drivers/modules/redfish/power.py',
    handledBy: 'Ironic after 38.0',
    request(exchange) {
      const { body, bmc } = exchange;
      const isEarly = !bmc.isOn && bmc.msSincePowerChange < BUSY_MS;
      if (!switchesPower(exchange) || body?.ResetType !== 'On' || !isEarly) return undefined;
      const message = 'The value On of the parameter ResetType conflicts with the present state.';
      return refusal(409, 'Base.1.18.ActionParameterValueConflict', message, {
        MessageArgs: ['ResetType', 'On'],
      });
    },
  },
  'insert-without-flags': {
    seenOn: 'Supermicro X11, X12',
    behaviour: 'InsertMedia with `Inserted` or `WriteProtected` gets 400.',
    source: 'sushy:sushy/resources/manager/virtual_media.py',
    handledBy: 'sushy 3.11',
    request(exchange) {
      const name = ['Inserted', 'WriteProtected'].find((each) => each in (exchange.body ?? {}));
      if (!name || !inserts(exchange)) return undefined;
      return refusal(400, 'Base.1.4.ActionParameterUnknown', `InsertMedia has no ${name}.`);
    },
  },
  'no-query-in-image-url': {
    seenOn: 'Supermicro X12',
    behaviour: 'An image URL that contains `?` or `=` gets 400.',
    source: 'ironic:releasenotes/notes/remove-filename-param-from-vmedia-url-bf4773ede44f2206.yaml',
    handledBy: 'Ironic 18.3',
    request: ({ path, body }) =>
      path.includes('/VirtualMedia/') && typeof body?.Image === 'string' && /[?=]/.test(body.Image)
        ? refusal(400, 'Base.1.4.PropertyValueFormatError', 'Image has a forbidden character.')
        : undefined,
  },
  'media-patch-only': {
    seenOn: 'Lenovo SD530',
    behaviour:
      'Virtual media have no actions. A PATCH inserts with `Image` and `Inserted: true`, and ejects with null and false.',
    source: 'sushy:sushy/resources/manager/virtual_media.py',
    handledBy: 'sushy 3.8',
    request(exchange) {
      const { method, path, body } = exchange;
      if (inserts(exchange) || posts(exchange, 'EjectMedia')) return missing(path);
      const setsImage = method === 'PATCH' && path.includes('/VirtualMedia/') && body?.Image;
      if (!setsImage || body.Inserted === true) return undefined;
      return refusal(400, 'Base.1.8.PropertyMissing', 'The property Inserted is required.');
    },
    reply: (document) => (isA(document, 'VirtualMedia') ? without(document, 'Actions') : undefined),
  },
  'transfer-protocol-required': {
    seenOn: 'Nokia',
    behaviour: 'InsertMedia without `TransferProtocolType` gets 400.',
    source: 'sushy:sushy/tests/unit/json_samples/transfer_proto_required_error.json',
    handledBy: 'sushy 4.1.1',
    request: (exchange) =>
      inserts(exchange) && !exchange.body?.TransferProtocolType
        ? refusal(400, 'Base.1.5.ActionParameterMissing', 'InsertMedia lacks a parameter.', {
            RelatedProperties: ['#/TransferProtocolType'],
          })
        : undefined,
  },
  'media-credentials-required': {
    seenOn: 'NVIDIA DGX',
    behaviour: 'InsertMedia without `UserName` and `Password` gets 400.',
    source: 'sushy:sushy/tests/unit/json_samples/credentials_required_error.json',
    handledBy: 'sushy 5.4',
    request: (exchange) =>
      inserts(exchange) && !(exchange.body?.UserName && exchange.body.Password)
        ? refusal(400, 'Base.1.12.GeneralError', 'UserName and Password are required.')
        : undefined,
  },
  'eject-needs-body': {
    seenOn: 'HPE iLO',
    behaviour: 'EjectMedia without a body gets 415. `{}` works.',
    source: 'sushy:sushy/resources/manager/virtual_media.py',
    handledBy: 'sushy 1.8',
    request: (exchange) =>
      posts(exchange, 'EjectMedia') && !exchange.body
        ? refusal(415, 'iLO.2.15.UnsupportedMediaType', 'The request needs a JSON body.')
        : undefined,
  },
  'dvd-only': {
    seenOn: 'Cisco UCSB, UCSX',
    behaviour: "The drive's `MediaTypes` has `DVD`, and no `CD`.",
    source: 'ironic:releasenotes/notes/handle-dvd-only-vmedia-f4971a013a8aafd0.yaml',
    handledBy: 'Ironic 22.1',
    reply: (document) =>
      listIn(document, 'MediaTypes').includes('CD')
        ? { ...document, MediaTypes: ['DVD'] }
        : undefined,
  },
  'slot-without-insert': {
    seenOn: 'Cisco C845A (OpenBMC)',
    behaviour: 'The first slot, `Slot_0`, takes CDs but has no InsertMedia, and a POST gets 405.',
    source: 'ironic:releasenotes/notes/cisco-c845a-vmedia-fix-b98a4fadd58a106d.yaml',
    handledBy: 'Ironic 35.0',
    request(exchange) {
      const [folder = '', rest] = exchange.path.split(`/VirtualMedia/${IDLE_SLOT}`);
      if (rest === undefined) return undefined;
      const isRead = exchange.method === 'GET' && rest === '';
      return isRead ? { ...exchange, path: `${folder}/VirtualMedia` } : notAllowed();
    },
    reply(document, path) {
      if (!isA(document, 'VirtualMediaCollection')) return undefined;
      const slot = { '@odata.id': `${pathOf(document)}/${IDLE_SLOT}` };
      const Members = [slot, ...listIn(document, 'Members')];
      if (!path.endsWith(IDLE_SLOT))
        return { ...document, Members, 'Members@odata.count': Members.length };
      return {
        ...slot,
        '@odata.type': '#VirtualMedia.v1_6_5.VirtualMedia',
        Id: IDLE_SLOT,
        Name: "A slot for the BMC's own web page",
        MediaTypes: ['CD', 'USBStick'],
        Inserted: false,
        Actions: {},
      };
    },
  },
  'no-bios-apply-time': {
    seenOn: 'Lenovo XCC',
    behaviour: 'A change of BIOS settings with `@Redfish.SettingsApplyTime` gets 400.',
    source: 'bmc-toolbox/bmclib:providers/lenovo/bios.go',
    request: ({ body }) =>
      body?.['@Redfish.SettingsApplyTime']
        ? refusal(400, 'Base.1.8.PropertyUnknown', '@Redfish.SettingsApplyTime is not known.')
        : undefined,
    reply(document) {
      const settings = partOf(document, '@Redfish.Settings');
      if (!settings.SupportedApplyTimes) return undefined;
      return { ...document, '@Redfish.Settings': without(settings, 'SupportedApplyTimes') };
    },
  },
  'registry-needs-compression': {
    seenOn: 'HPE Gen10 Plus',
    behaviour: 'A GET of the BIOS attribute registry with `Accept-Encoding: identity` gets 406.',
    source: 'sushy:sushy/connector.py',
    handledBy: 'sushy 5.1',
    request: ({ path, headers }) =>
      /^\/Registries\/.+\/./.test(path) && headers['accept-encoding'] === 'identity'
        ? refusal(406, 'iLO.2.15.NotAcceptable', 'The registry is not sent in that encoding.')
        : undefined,
  },
  'busy-after-volume-delete': {
    seenOn: 'Dell iDRAC',
    behaviour: 'For 3 s after a volume is deleted, every request gets 500.',
    source: 'sushy:sushy/connector.py',
    handledBy: 'sushy 4.4.1',
    request: ({ bmc }) =>
      bmc.msSinceVolumeDeletion < BUSY_MS
        ? refusal(500, 'IDRAC.2.7.SYS518', 'The controller is not ready yet.')
        : undefined,
  },
  'volume-delete-without-apply-time': {
    seenOn: 'Dell iDRAC 6.00.02 and later',
    behaviour: `A volume's DELETE with \`${APPLY_TIME}\` gets 501.`,
    source: 'sushy:sushy/resources/system/storage/volume.py',
    handledBy: 'sushy 4.4.2',
    request: (exchange) =>
      deletesVolume(exchange) && exchange.body?.[APPLY_TIME]
        ? refusal(501, 'IDRAC.2.7.SYS029', `${APPLY_TIME} is not supported here.`)
        : undefined,
  },
  'task-starts-new': {
    seenOn: 'Dell iDRAC',
    behaviour: "An update's task is `New` while it fetches its image.",
    source: 'ironic:releasenotes/notes/fix-firmware-update-new-task-state-ae20a293c30843ba.yaml',
    handledBy: 'Ironic 38.0',
    reply: (document) =>
      document.TaskState === 'Running' ? { ...document, TaskState: 'New' } : undefined,
  },
  'bios-task-vanishes': {
    seenOn: 'Dell iDRAC',
    behaviour: "A BIOS update's monitor gets 404 while the image waits for a reboot.",
    source: 'ironic:releasenotes/notes/fix-bios-update-silent-fail-5b14fa74108b3bfa.yaml',
    handledBy: 'Ironic 38.0',
    reply: ({ TaskState, Name }, path) =>
      path.includes('/TaskMonitors/') && TaskState === 'Pending' && String(Name).includes('BIOS')
        ? missing(path)
        : undefined,
  },
  'managers-link': {
    seenOn: 'Huawei 1288H',
    behaviour: 'The System has `Links.Managers`, and no `Links.ManagedBy`.',
    source: 'sushy:releasenotes/notes/retry-on-missing-managedby-b2a5240eab8b4262.yaml',
    handledBy: 'sushy 5.2',
    reply(document) {
      const { ManagedBy: Managers, ...others } = partOf(document, 'Links');
      if (!isA(document, 'ComputerSystem') || !Managers) return undefined;
      return { ...document, Links: { ...others, Managers } };
    },
  },
  'etag-required': {
    seenOn: 'Several vendors',
    behaviour:
      "A PATCH without `If-Match` gets 428. The BIOS's `@Redfish.Settings` has the ETag of its settings.",
    source: 'sushy:releasenotes/notes/fix-missing-etags-ded8c0bb31fafef7.yaml',
    handledBy: 'sushy 4.6',
    request: ({ method, headers }) =>
      method === 'PATCH' && !headers['if-match']
        ? refusal(428, 'Base.1.8.PreconditionRequired', 'The request needs If-Match.')
        : undefined,
  },
  'weak-etag-refused': {
    seenOn: 'An unnamed vendor',
    behaviour: 'ETags are weak, and a PATCH that sends one back with its `W/` gets 412.',
    source: 'sushy:sushy/connector.py',
    handledBy: 'sushy 4.4',
    etag: (etag) => `W/${etag}`,
    request: ({ method, headers }) =>
      method === 'PATCH' && String(headers['if-match']).startsWith('W/')
        ? refusal(412, 'Base.1.8.PreconditionFailed', 'The ETag does not match.')
        : undefined,
  },
  'action-refuses-etag': {
    seenOn: 'Dell iDRAC 10',
    behaviour: "An action's POST with `If-Match` gets 412.",
    source: 'stmcginnis/gofish:schemas/task_monitor.go',
    request: ({ method, path, headers }) =>
      method === 'POST' && path.includes('/Actions/') && headers['if-match']
        ? refusal(412, 'Base.1.18.PreconditionFailed', 'An action has no ETag.')
        : undefined,
  },
} as const satisfies Record<string, Quirk>;

export type QuirkName = keyof typeof QUIRKS;

// Object.keys forgets the type of the keys.
export const QUIRK_NAMES = Object.keys(QUIRKS) as QuirkName[];
