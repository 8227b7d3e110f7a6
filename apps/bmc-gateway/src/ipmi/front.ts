/** What an IPMI request meets before its command: the trace, and then the faults. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, millisecondsOf } from '@softmetal/contracts';
import type { Bmc } from '../bmc';
import type { RequestKinds } from '../bmc/faults';
import type { Served } from '../trace/tracer';
import { decodeBootFlags } from './commands/boot-options';
import { CONTROLS } from './commands/chassis';
import { Completion, NetFn, type Reply, type Request } from './message';
import type { Peer } from './rmcp';

/** The reply to a request that a fault drops. Its resends find it in the session's cache. */
export const NO_REPLY: Reply = [];

const CHANGE: RequestKinds = ['any', 'change'];
const READ: RequestKinds = ['any', 'read'];

interface Known {
  name: string;
  kinds: RequestKinds;
  /** Only what this returns is traced, because the data of other commands may hold a password. */
  body?: (data: Buffer) => unknown;
}

const BOOT_FLAGS = 5;
/** How long a console goes on resending the first message of one login. */
const LOGIN_MS = 30_000;

const known = (
  netFn: number,
  code: number,
  name: string,
  kinds: RequestKinds,
  body?: Known['body'],
) => [(netFn << 8) | code, { name, kinds, body }] as const;

/** A command that is not listed is a read. One with no kinds meets no fault, since consoles send it unasked. */
const KNOWN = new Map<number, Known>([
  known(NetFn.chassis, 0x01, 'Get Chassis Status', READ),
  known(NetFn.chassis, 0x02, 'Chassis Control', [...CHANGE, 'power'], ([code = -1]) => ({
    action: CONTROLS.get(code),
  })),
  known(NetFn.chassis, 0x04, 'Chassis Identify', CHANGE),
  known(NetFn.chassis, 0x06, 'Set Power Restore Policy', CHANGE),
  known(NetFn.chassis, 0x08, 'Set System Boot Options', [...CHANGE, 'boot'], (data) =>
    data[0] === BOOT_FLAGS && data.length > 2
      ? decodeBootFlags(data.subarray(1))
      : { parameter: data[0] },
  ),
  known(NetFn.chassis, 0x09, 'Get System Boot Options', READ),
  known(NetFn.sensor, 0x2d, 'Get Sensor Reading', READ),
  known(NetFn.app, 0x01, 'Get Device ID', []),
  known(NetFn.app, 0x02, 'Cold Reset', CHANGE),
  known(NetFn.app, 0x03, 'Warm Reset', CHANGE),
  known(NetFn.app, 0x3b, 'Set Session Privilege Level', []),
  known(NetFn.app, 0x3c, 'Close Session', []),
  known(NetFn.app, 0x47, 'Set User Password', CHANGE),
  known(NetFn.app, 0x48, 'Activate Payload', ['any']),
  known(NetFn.app, 0x49, 'Deactivate Payload', ['any']),
  known(NetFn.storage, 0x11, 'Read FRU Data', READ),
  known(NetFn.storage, 0x23, 'Get SDR', READ),
  known(NetFn.storage, 0x43, 'Get SEL Entry', READ),
  known(NetFn.storage, 0x47, 'Clear SEL', ['any']),
  known(NetFn.transport, 0x01, 'Set LAN Configuration Parameters', CHANGE),
  known(NetFn.transport, 0x21, 'Set SOL Configuration Parameters', CHANGE),
  known(NetFn.group, 0x00, 'Get Group Properties', []),
  known(NetFn.group, 0x3e, 'Get Target Upgrade Capabilities', []),
]);

/** The completion code that means what an HTTP status does. Any other status is `unspecified`. */
const COMPLETIONS = new Map<number, number>([
  [400, Completion.invalidField],
  [401, Completion.insufficientPrivilege],
  [403, Completion.insufficientPrivilege],
  [404, Completion.notPresent],
  [405, Completion.invalidCommand],
  [408, Completion.timeout],
  [409, Completion.wrongState],
  [429, Completion.busy],
  [501, Completion.invalidCommand],
  [503, Completion.busy],
  [504, Completion.timeout],
]);

const hex = (byte: number): string => `0x${byte.toString(16).padStart(2, '0')}`;

const waitOut = async ({ delay }: Fault): Promise<void> =>
  delay === undefined ? undefined : sleep(millisecondsOf(delay), undefined, { ref: false });

export class IpmiFront {
  /** The last login, while it has no answer. Its resends get the same fault, and are not counted again. */
  private lastLogin: { origin: string; fault: Promise<Fault | undefined> } | undefined;

  constructor(
    private readonly bmc: Bmc,
    private readonly trace: (served: Served) => void,
  ) {}

  async command(
    { netFn, command, data }: Request,
    peer: Peer,
    run: () => Promise<Reply>,
  ): Promise<Reply> {
    const { faults, login } = this.bmc;
    const { name, kinds, body } = KNOWN.get((netFn << 8) | command) ?? {
      name: `NetFn ${hex(netFn)}, command ${hex(command)}`,
      kinds: READ,
    };
    const served = this.begin(peer, name, kinds === READ || kinds.length === 0);
    // Consoles set other boot options around the flags, and go on if those fail.
    const isAside = kinds.includes('boot') && data[0] !== BOOT_FLAGS;
    const fault = faults.isEmpty || isAside ? undefined : await faults.take('ipmi', kinds);
    if (fault) await waitOut(fault);
    let reply: Reply;
    if (!fault || fault.delay) reply = await run();
    else if (fault.status) reply = [COMPLETIONS.get(fault.status) ?? Completion.unspecified];
    else reply = fault.drop ? NO_REPLY : [Completion.ok];
    this.trace({ ...served, user: login?.username, body: body?.(data), status: reply[0], fault });
    return reply;
  }

  /** Returns what becomes of the first message of a login. */
  async login(peer: Peer): Promise<'served' | 'refused' | 'dropped'> {
    const { faults } = this.bmc;
    const origin = `${peer.address} ${peer.port}`;
    const served = this.begin(peer, 'Open Session', false);
    if (this.lastLogin?.origin !== origin) {
      if (faults.isEmpty) return 'served';
      const login = { origin, fault: faults.take('ipmi', ['login']) };
      this.lastLogin = login;
      setTimeout(() => this.forget(login), LOGIN_MS).unref();
    }
    const { lastLogin } = this;
    const fault = await lastLogin.fault;
    if (fault) await waitOut(fault);
    // A console that keeps its socket starts its next login from the same origin.
    if (!fault?.drop) this.forget(lastLogin);
    if (!fault) return 'served';
    this.trace({
      ...served,
      fault,
      status: fault.drop ? undefined : fault.status ? Completion.busy : Completion.ok,
    });
    return fault.drop ? 'dropped' : fault.status ? 'refused' : 'served';
  }

  /** Traces a login whose name or password was wrong. */
  refusedLogin(address: string): void {
    this.trace({
      ...this.begin({ address }, 'Log in', false),
      status: Completion.insufficientPrivilege,
    });
  }

  private forget(login: object): void {
    if (this.lastLogin === login) this.lastLogin = undefined;
  }

  private begin({ address }: Pick<Peer, 'address'>, method: string, isRead: boolean): Served {
    return {
      protocol: 'ipmi',
      client: address,
      user: undefined,
      method,
      isRead,
      startedMs: performance.now(),
    };
  }
}
