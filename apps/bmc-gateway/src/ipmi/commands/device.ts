/** The BMC itself (chapter 20). */
import { Completion, NetFn } from '../message';
import { Privilege } from '../session';
import type { Command } from './command';

const ID_AND_REVISION = [0x20, 0x01];
const FIRMWARE_REVISION = [0x01, 0x00];
const IPMI_2_0 = 0x02;
const CHASSIS_DEVICE = 0x80;
/** Unspecified, so that no client turns on a vendor's workarounds. */
const MANUFACTURER_AND_PRODUCT = [0, 0, 0, 0, 0];

const getDeviceId: Command = {
  netFn: NetFn.app,
  code: 0x01,
  privilege: Privilege.user,
  minBytes: 0,
  run: () => [
    Completion.ok,
    ...ID_AND_REVISION,
    ...FIRMWARE_REVISION,
    IPMI_2_0,
    CHASSIS_DEVICE,
    ...MANUFACTURER_AND_PRODUCT,
  ],
};

export const deviceCommands = [getDeviceId];
