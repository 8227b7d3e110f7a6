/** Set and Get System Boot Options (sections 28.12 and 28.13). */
import { Completion, NetFn } from '../message';
import { Privilege } from '../session';
import { decodeBootFlags, encodeBootFlags } from './boot-flags';
import type { Command, Context } from './command';

const PARAMETER_VERSION = 0x01;
const NO_SUCH_PARAMETER = 0x80;

interface Parameter {
  bytes: number;
  get(context: Context): number[];
  /** Returns a completion code. */
  set(value: Buffer, context: Context): number | Promise<number>;
}

const COMMIT_WRITE = 2;

/** A notice to other consoles and not a lock, so one that dies midway blocks nobody. */
const setInProgress: Parameter = {
  bytes: 1,
  get: ({ registers }) => [registers.bootSetInProgress],
  set(value, { registers }) {
    const state = value.readUInt8(0);
    if (state > COMMIT_WRITE) return Completion.invalidField;
    // Each write is committed as it comes.
    if (state !== COMMIT_WRITE) registers.bootSetInProgress = state;
    return Completion.ok;
  },
};

/** Each bit stops an event from clearing the override. Here only a boot does, so all read as set. */
const validBitClearing: Parameter = { bytes: 1, get: () => [0x1f], set: () => Completion.ok };

const bootInfoAcknowledge: Parameter = {
  bytes: 2,
  get: ({ registers }) => [0, registers.bootInfoAcknowledged],
  set(value, { registers }) {
    const mask = value.readUInt8(0);
    registers.bootInfoAcknowledged =
      (registers.bootInfoAcknowledged & ~mask) | (value.readUInt8(1) & mask);
    return Completion.ok;
  },
};

const bootFlags: Parameter = {
  bytes: 5,
  get: ({ bmc }) => encodeBootFlags(bmc.boot, bmc.machine.firmware),
  async set(value, { bmc }) {
    const override = decodeBootFlags(value, bmc.machine.firmware);
    if (!override) return Completion.invalidField;
    await bmc.changeBoot(override);
    return Completion.ok;
  },
};

const PARAMETERS = new Map([
  [0, setInProgress],
  [3, validBitClearing],
  [4, bootInfoAcknowledge],
  [5, bootFlags],
]);

const setBootOptions: Command = {
  netFn: NetFn.chassis,
  code: 0x08,
  privilege: Privilege.operator,
  minBytes: 1,
  async run(data, context) {
    // The top bit would lock the parameter, which is not supported either.
    const parameter = PARAMETERS.get(data.readUInt8(0));
    if (!parameter) return [NO_SUCH_PARAMETER];
    if (data.length <= parameter.bytes) return [Completion.invalidLength];
    return [await parameter.set(data.subarray(1), context)];
  },
};

const getBootOptions: Command = {
  netFn: NetFn.chassis,
  code: 0x09,
  privilege: Privilege.operator,
  minBytes: 3,
  run(data, context) {
    const selector = data.readUInt8(0) & 0x7f;
    const parameter = PARAMETERS.get(selector);
    if (!parameter) return [NO_SUCH_PARAMETER];
    return [Completion.ok, PARAMETER_VERSION, selector, ...parameter.get(context)];
  },
};

export const bootOptionCommands = [setBootOptions, getBootOptions];
