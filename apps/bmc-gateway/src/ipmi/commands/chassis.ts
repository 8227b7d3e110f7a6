/** Power, the identify light and the restore policy (chapter 28). */
import type { PowerAction, RestorePolicy } from '../../bmc';
import { BMC_ADDRESS, Completion, NetFn } from '../message';
import { Privilege } from '../sessions';
import { command } from './command';

/** In the order of their numbers. */
const RESTORE_POLICIES: readonly RestorePolicy[] = ['always-off', 'last-state', 'always-on'];

const HAS_DIAGNOSTIC_INTERRUPT = 0x04;

const getChassisCapabilities = command(NetFn.chassis, 0x00, Privilege.user, {
  // The BMC is the FRU, SDR, SEL and management device in one.
  run: () => [Completion.ok, HAS_DIAGNOSTIC_INTERRUPT, ...Buffer.alloc(4, BMC_ADDRESS)],
});

const IDENTIFY_OFF = 0x40;
const IDENTIFY_ON = 0x60;

const getChassisStatus = command(NetFn.chassis, 0x01, Privilege.user, {
  async run(_data, { bmc }) {
    const on = (await bmc.power()) === 'On' ? 0x01 : 0x00;
    const policy = RESTORE_POLICIES.indexOf(bmc.restorePolicy) << 5;
    return [Completion.ok, policy | on, 0, bmc.identify ? IDENTIFY_ON : IDENTIFY_OFF];
  },
});

export const CONTROLS = new Map<number, PowerAction>([
  [0x00, 'forceOff'],
  [0x01, 'on'],
  [0x02, 'cycle'],
  [0x03, 'forceRestart'],
  [0x04, 'nmi'],
  [0x05, 'gracefulShutdown'],
]);

const chassisControl = command(NetFn.chassis, 0x02, Privilege.operator, {
  minBytes: 1,
  async run(data, { bmc }) {
    const action = CONTROLS.get(data.readUInt8(0));
    if (!action) return [Completion.invalidField];
    await bmc.act(action);
    return [Completion.ok];
  },
});

const DEFAULT_IDENTIFY_SECONDS = 15;

const chassisIdentify = command(NetFn.chassis, 0x04, Privilege.operator, {
  run([seconds = DEFAULT_IDENTIFY_SECONDS, force = 0], { bmc }) {
    bmc.setIdentify(force & 1 ? true : seconds);
    return [Completion.ok];
  },
});

const NO_CHANGE = 3;
const ALL_POLICIES = 0x07;

const setRestorePolicy = command(NetFn.chassis, 0x06, Privilege.operator, {
  minBytes: 1,
  async run(data, { bmc }) {
    const policy = RESTORE_POLICIES[data.readUInt8(0)];
    if (policy) await bmc.setRestorePolicy(policy);
    else if (data[0] !== NO_CHANGE) return [Completion.invalidField];
    return [Completion.ok, ALL_POLICIES];
  },
});

export const chassisCommands = [
  getChassisCapabilities,
  getChassisStatus,
  chassisControl,
  chassisIdentify,
  setRestorePolicy,
];
