/** Power (sections 28.2 and 28.3). */
import type { PowerAction } from '../../bmc';
import { Completion, NetFn } from '../message';
import { Privilege } from '../session';
import type { Command } from './command';

const getChassisStatus: Command = {
  netFn: NetFn.chassis,
  code: 0x01,
  privilege: Privilege.user,
  minBytes: 0,
  async run(_data, { bmc }) {
    // The other bits say: stays off after a loss of power, and has no faults.
    return [Completion.ok, (await bmc.power()) === 'On' ? 0x01 : 0x00, 0, 0];
  },
};

const CONTROLS = new Map<number, PowerAction>([
  [0x00, 'forceOff'],
  [0x01, 'on'],
  [0x02, 'cycle'],
  [0x03, 'forceRestart'],
  [0x05, 'gracefulShutdown'],
]);

const chassisControl: Command = {
  netFn: NetFn.chassis,
  code: 0x02,
  privilege: Privilege.operator,
  minBytes: 1,
  async run(data, { bmc }) {
    const action = CONTROLS.get(data.readUInt8(0));
    if (!action) return [Completion.invalidField];
    await bmc.act(action);
    return [Completion.ok];
  },
};

export const chassisCommands = [getChassisStatus, chassisControl];
