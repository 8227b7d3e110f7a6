import pLimit from 'p-limit';
import type { Bmc } from '../../bmc';
import { PayloadType } from '../rmcp';
import { Privilege, type Session } from '../sessions';
import { Link, type SolTiming } from './link';

const MAX_WAITING_PACKETS = 256;

export interface SolSettings extends SolTiming {
  enabled: boolean;
  /** The least that a session must hold to attach. */
  privilege: number;
}

interface Activation {
  session: Session;
  link: Link;
  detach(): void;
}

/** Joins the machine's serial port to one session at a time, whatever the machine's power does. */
export class SerialOverLan {
  readonly settings: SolSettings = {
    enabled: true,
    privilege: Privilege.operator,
    accumulateMs: 10,
    threshold: 96,
    retries: 7,
    retryMs: 500,
  };
  private activation: Activation | undefined;

  constructor(
    private readonly bmc: Pick<Bmc, 'console' | 'sendBreak'>,
    private readonly onError: (error: unknown) => void,
  ) {}

  get owner(): Session | undefined {
    return this.activation?.session;
  }

  activate(session: Session): void {
    // A break goes through QEMU's monitor and characters through the console. The queue keeps the key
    // after a break (Linux's SysRq) from overtaking it.
    const queue = pLimit(1);
    const inOrder = (send: () => void | Promise<void>): void => {
      if (queue.pendingCount < MAX_WAITING_PACKETS) queue(send).catch(this.onError);
    };
    const link: Link = new Link(this.settings, (packet) => session.send(PayloadType.sol, packet), {
      write: (characters) => inOrder(() => viewer.write(characters)),
      sendBreak: () => inOrder(() => this.bmc.sendBreak()),
    });
    const viewer = this.bmc.console.attach((characters) => link.fromGuest(characters));
    const onEnded = () => this.deactivate();
    session.once('ended', onEnded);
    this.activation = {
      session,
      link,
      detach() {
        session.off('ended', onEnded);
        viewer.close();
      },
    };
  }

  deactivate(by?: Session): void {
    this.activation?.detach();
    this.activation?.link.close({ announce: by !== this.owner });
    this.activation = undefined;
  }

  receive(session: Session, packet: Buffer): void {
    if (session === this.owner) this.activation?.link.fromConsole(packet);
  }
}
