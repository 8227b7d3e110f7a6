/** What a console asks before it logs in, and the commands on its session (chapter 22). */
import { CIPHER_SUITES } from '../crypto';
import { Completion, NetFn } from '../message';
import { PayloadType } from '../rmcp';
import { Privilege } from '../session';
import type { Command } from './command';

const LAN_CHANNEL = 0x01;
const THIS_CHANNEL = 0x0e;

const isOurChannel = (byte: number): boolean => [LAN_CHANNEL, THIS_CHANNEL].includes(byte & 0x0f);

const getAuthenticationCapabilities: Command = {
  netFn: NetFn.app,
  code: 0x38,
  privilege: Privilege.none,
  minBytes: 2,
  run(data) {
    if (!isOurChannel(data.readUInt8(0))) return [Completion.invalidField];
    const extended = data.readUInt8(0) & 0x80;
    const namedUsersOnly = 0x04;
    const version20Only = extended ? 0x02 : 0;
    return [Completion.ok, LAN_CHANNEL, extended, namedUsersOnly, version20Only, 0, 0, 0, 0];
  },
};

/** The top two bits of an algorithm's number say of which kind it is. */
const tagged = (algorithms: readonly number[]): number[] =>
  algorithms.map((algorithm, kind) => (kind << 6) | algorithm);

const SUITE_RECORDS = CIPHER_SUITES.flatMap(({ id, algorithms }) => [
  0xc0,
  id,
  ...tagged(algorithms),
]);
const ALGORITHMS = [...new Set(CIPHER_SUITES.flatMap(({ algorithms }) => tagged(algorithms)))];

const getCipherSuites: Command = {
  netFn: NetFn.app,
  code: 0x54,
  privilege: Privilege.none,
  minBytes: 3,
  run(data) {
    if (!isOurChannel(data.readUInt8(0)) || data[1] !== PayloadType.ipmi) {
      return [Completion.invalidField];
    }
    const list = data.readUInt8(2) & 0x80 ? SUITE_RECORDS : ALGORITHMS;
    const start = (data.readUInt8(2) & 0x3f) * 16;
    return [Completion.ok, LAN_CHANNEL, ...list.slice(start, start + 16)];
  },
};

const ABOVE_LIMIT = 0x81;

const setSessionPrivilege: Command = {
  netFn: NetFn.app,
  code: 0x3b,
  privilege: Privilege.callback,
  minBytes: 1,
  run(data, { session }) {
    const wanted = data.readUInt8(0) & 0x0f;
    if (!session || wanted > session.terms.maxPrivilege) return [ABOVE_LIMIT];
    // Zero only asks for the present level.
    if (wanted !== 0) session.privilege = wanted;
    return [Completion.ok, session.privilege];
  },
};

const NO_SUCH_SESSION = 0x87;

const closeSession: Command = {
  netFn: NetFn.app,
  code: 0x3c,
  privilege: Privilege.callback,
  minBytes: 4,
  run(data, { session, sessions }) {
    const target = sessions.find(data.readUInt32LE(0));
    if (!target) return [NO_SUCH_SESSION];
    if (target !== session && session?.privilege !== Privilege.administrator) {
      return [Completion.insufficientPrivilege];
    }
    sessions.close(target.terms.id);
    return [Completion.ok];
  },
};

export const channelCommands = [
  getAuthenticationCapabilities,
  getCipherSuites,
  setSessionPrivilege,
  closeSession,
];
