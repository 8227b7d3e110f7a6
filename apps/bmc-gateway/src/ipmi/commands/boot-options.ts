/** Set and Get System Boot Options (sections 28.12 and 28.13). */
import { Completion, NetFn } from '../message';
import { Privilege } from '../session';
import { decodeBootFlags, encodeBootFlags } from './boot-flags';
import type { Command } from './command';
import { NO_SUCH_PARAMETER, type Parameter, setInProgress, setParameter } from './parameters';

const PARAMETER_VERSION = 0x01;

/** Each bit stops an event from clearing the override. Here only a boot does, so all read as set. */
const validBitClearing: Parameter = { get: () => [0x1f], set: () => Completion.ok };

const bootInfoAcknowledge: Parameter = {
  get: ({ registers }) => [0, registers.bootInfoAcknowledged],
  set(value, { registers }) {
    const mask = value.readUInt8(0);
    registers.bootInfoAcknowledged =
      (registers.bootInfoAcknowledged & ~mask) | (value.readUInt8(1) & mask);
    return Completion.ok;
  },
};

const bootFlags: Parameter = {
  get: ({ bmc }) => encodeBootFlags(bmc.boot, bmc.firmware.mode),
  async set(value, { bmc }) {
    const change = decodeBootFlags(value);
    if (!change) return Completion.invalidField;
    await bmc.configure(change);
    return Completion.ok;
  },
};

const PARAMETERS = new Map([
  [0, setInProgress('boot')],
  [3, validBitClearing],
  [4, bootInfoAcknowledge],
  [5, bootFlags],
]);

const setBootOptions: Command = {
  netFn: NetFn.chassis,
  code: 0x08,
  privilege: Privilege.operator,
  minBytes: 1,
  // The top bit would lock the parameter, which is not supported either.
  run: (data, context) => setParameter(PARAMETERS, data, context),
};

const getBootOptions: Command = {
  netFn: NetFn.chassis,
  code: 0x09,
  privilege: Privilege.operator,
  minBytes: 3,
  run(data, context) {
    const selector = data.readUInt8(0) & 0x7f;
    const value = PARAMETERS.get(selector)?.get(context);
    return value ? [Completion.ok, PARAMETER_VERSION, selector, ...value] : [NO_SUCH_PARAMETER];
  },
};

export const bootOptionCommands = [setBootOptions, getBootOptions];
