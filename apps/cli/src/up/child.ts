import { closeSync, createReadStream, openSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa, type Subprocess } from 'execa';
import { installAdvice, locateProgram } from '@softmetal/host-system';
import { backoffMs } from '@softmetal/retry';

export interface ChildSpec {
  name: string;
  command: [file: string, args: string[]];
  /** Variables that it gets unless the user has set them. */
  defaults?: NodeJS.ProcessEnv;
  /**
   * Waits until the child is ready. Without this, the child is one of our services, which sends a
   * message when it is.
   */
  ready?: (isAlive: () => boolean) => Promise<void>;
  /** Makes Linux end the child if `up` is killed. A service that is ready does that by itself. */
  endsWithParent?: boolean;
}

/** A child that has run this long is restarted without the delay that its earlier failures built up. */
const STABLE_AFTER_MS = 10_000;
const KILL_AFTER_MS = 15_000;

/** A process that is started again whenever it dies. Its output goes to its log file. */
export class Child {
  private readonly logPath: string;
  private readonly stopping = new AbortController();
  private hangUpNow = (): void => undefined;
  private life: Promise<void> = Promise.resolve();

  constructor(
    private readonly spec: ChildSpec,
    logDir: string,
    private readonly say: (text: string) => void,
  ) {
    this.logPath = join(logDir, `${spec.name}.log`);
  }

  /** A child that dies before it is first ready is an error, since starting it again would not help. */
  async start(): Promise<void> {
    const { child, ended } = this.spawn();
    this.life = ended.then(() => undefined);
    const isAlive = (): boolean => child.exitCode === null && child.signalCode === null;
    const ready =
      this.spec.ready?.(isAlive) ?? new Promise((resolve) => child.once('message', resolve));
    await Promise.race([ready, ended]);
    if (!isAlive()) {
      const lastLine = readFileSync(this.logPath, 'utf8').trim().split('\n').at(-1) ?? '';
      throw new Error(`${this.spec.name} did not start (see ${this.logPath}): ${lastLine}`);
    }
    this.life = this.keepAlive(ended);
  }

  /** Starts a child that may never become ready, such as an agent whose NATS is down. */
  startWithoutWaiting(): void {
    this.life = this.keepAlive(this.spawn().ended);
  }

  /** Sends SIGHUP, and returns a function that reads what the child has logged since. */
  hangUp(): () => Promise<string> {
    const start = statSync(this.logPath).size;
    this.hangUpNow();
    return () => text(createReadStream(this.logPath, { start }));
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.life;
  }

  private async keepAlive(first: Promise<string>): Promise<void> {
    const { signal } = this.stopping;
    let failures = 1;
    for (let ended = first; ; ended = this.spawn().ended) {
      const startedAtMs = Date.now();
      const cause = await ended;
      if (signal.aborted) return;
      this.say(`${this.spec.name} ended (${cause}); starting it again`);
      failures = Date.now() - startedAtMs > STABLE_AFTER_MS ? 1 : failures + 1;
      if (!(await sleep(backoffMs(failures), true, { signal }).catch(() => false))) return;
    }
  }

  private spawn(): {
    child: Pick<Subprocess, 'exitCode' | 'signalCode' | 'once'>;
    ended: Promise<string>;
  } {
    const log = openSync(this.logPath, 'a', 0o600);
    const [file, args] = this.spec.command;
    const command: ChildSpec['command'] =
      this.spec.endsWithParent && process.platform === 'linux'
        ? [findProgram('setpriv', 'util-linux'), ['--pdeathsig', 'TERM', file, ...args]]
        : [file, args];
    const child = execa(...command, {
      stdin: 'ignore',
      // execa's types know only the descriptors 1 to 9; it passes on any.
      stdout: log as 1,
      stderr: log as 2,
      ipc: this.spec.ready === undefined,
      serialization: 'json',
      // Its own process group: Ctrl-C reaches only `up`, which stops its children in order.
      detached: true,
      env: {
        ...this.spec.defaults,
        ...process.env,
        SOFTMETAL_NATS_URL: undefined,
        SOFTMETAL_CLUSTER_KEY_FILE: undefined,
      },
      cancelSignal: this.stopping.signal,
      forceKillAfterDelay: KILL_AFTER_MS,
      reject: false,
    });
    closeSync(log);
    this.hangUpNow = () => void child.kill('SIGHUP');
    return {
      child,
      ended: child.then(({ signal, exitCode }) => signal ?? `exit code ${String(exitCode)}`),
    };
  }
}

export function findProgram(name: string, debianPackage: string): string {
  const found = locateProgram(name);
  if (found !== undefined) return found;
  throw new Error(`${name} is not installed: ${installAdvice(debianPackage)}`);
}

/** This program, to run again with other arguments. */
export const self = (...args: string[]): [file: string, args: string[]] => [
  process.execPath,
  [process.argv[1] ?? 'softmetal', ...args],
];
