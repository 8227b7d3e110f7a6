import type { Bmc } from '../../bmc';
import type { Reply } from '../message';
import type { Session } from '../session';
import type { Sessions } from '../sessions';

export interface Context {
  bmc: Bmc;
  sessions: Sessions;
  /** Undefined only for commands of privilege `none`. */
  session: Session | undefined;
  /** What consoles leave for each other. As on hardware, it is lost when the BMC restarts. */
  registers: { bootSetInProgress: number; bootInfoAcknowledged: number };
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
