import type { Bmc } from '../../bmc';
import type { Reply } from '../message';
import type { Session } from '../session';
import type { Sessions } from '../sessions';
import type { SerialOverLan } from '../sol/serial-over-lan';

export const LAN_CHANNEL = 0x01;
const THIS_CHANNEL = 0x0e;

/** For the requests that start with a channel's number. */
export const isOurChannel = (data: Buffer): boolean =>
  [LAN_CHANNEL, THIS_CHANNEL].includes(data.readUInt8(0) & 0x0f);

/** Where the BMC listens, and whether for IPMI 1.5 too. */
export interface Lan {
  host: string;
  port: number;
  v15: boolean;
}

/** What consoles leave for each other. As on hardware, it is lost when the BMC restarts. */
export const newRegisters = () => ({
  setInProgress: { boot: 0, sol: 0 },
  bootInfoAcknowledged: 0,
  logReservation: 0,
});

export interface Context {
  bmc: Bmc;
  lan: Lan;
  sol: SerialOverLan;
  sessions: Sessions;
  /** Undefined only for commands of privilege `none`. */
  session: Session | undefined;
  registers: ReturnType<typeof newRegisters>;
}

export interface Command {
  netFn: number;
  code: number;
  /** The least that the session must hold (appendix G). */
  privilege: number;
  /** A shorter request is refused before `run` sees it. */
  minBytes: number;
  run(data: Buffer, context: Context): Reply | Promise<Reply>;
}
