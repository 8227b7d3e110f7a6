/** The BMC itself (chapter 20). */
import { Completion, guidOf, le32, NetFn } from '../message';
import { Privilege } from '../sessions';
import { command, type Command } from './command';
import { ACPI_STATES } from './sensors';

const ID_AND_REVISION = [0x20, 0x01];
const IPMI_2_0 = 0x02;
/** Chassis, FRU, SEL, SDR repository and sensors. */
const DEVICES = 0x8f;
/** A generic BMC names no manufacturer, so that no client turns on a vendor's workarounds. */
const manufacturerAndProduct = (enterprise = 0): number[] => [...le32(enterprise), 0];

/** The major number has seven bits, and the minor one two digits of BCD. */
function revisionOf(version: string): number[] {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  return [Math.min(major, 127), parseInt(String(Math.min(minor, 99)), 16)];
}

const getDeviceId = command(NetFn.app, 0x01, Privilege.user, {
  run: (_data, { bmc }) => [
    Completion.ok,
    ...ID_AND_REVISION,
    ...revisionOf(bmc.updater.versions.bmc),
    IPMI_2_0,
    DEVICES,
    ...manufacturerAndProduct(bmc.profile.vendor?.enterprise),
  ],
});

const reset = (code: number): Command => ({
  netFn: NetFn.app,
  code,
  privilege: Privilege.administrator,
  minBytes: 0,
  async run(_data, { bmc }) {
    await bmc.reset();
    return [Completion.ok];
  },
});

const HAS_NO_SELF_TEST = 0x56;

const getSelfTestResults = command(NetFn.app, 0x04, Privilege.user, {
  run: () => [Completion.ok, HAS_NO_SELF_TEST, 0],
});

const DEVICE_STATE_UNKNOWN = 0x2a;

const getAcpiPowerState = command(NetFn.app, 0x07, Privilege.user, {
  run: async (_data, { bmc }) => [
    Completion.ok,
    ACPI_STATES[await bmc.power()],
    DEVICE_STATE_UNKNOWN,
  ],
});

const getGuid = (code: number): Command => ({
  netFn: NetFn.app,
  code,
  privilege: Privilege.user,
  minBytes: 0,
  run: (_data, { bmc }) => [Completion.ok, ...guidOf(bmc.machine.uuid)],
});

const [coldReset, warmReset] = [reset(0x02), reset(0x03)];
const [getDeviceGuid, getSystemGuid] = [getGuid(0x08), getGuid(0x37)];

export const deviceCommands = [
  getDeviceId,
  coldReset,
  warmReset,
  getSelfTestResults,
  getAcpiPowerState,
  getDeviceGuid,
  getSystemGuid,
];
