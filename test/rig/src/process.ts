import { execa } from 'execa';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { requireProgram } from './prerequisites';
import { childOf, signalIfAlive } from './process-table';

export interface SpawnOptions {
  cwd?: string;
  /** Added to the test's own environment. */
  env?: Record<string, string | undefined>;
}

export interface Exit {
  exitCode: number | undefined;
  signal: NodeJS.Signals | undefined;
}

const GRACE_MS = 10_000;

/** A program that runs beside the test. */
export class TestProcess {
  /** Never rejects. */
  readonly exited: Promise<Exit>;
  readonly #name: string;
  readonly #pid: number | undefined;
  readonly #forks: boolean;
  #output = '';
  #running = true;

  /** With `forks`, `command` is a launcher, and its one child is the program called `name`. */
  constructor(
    command: string,
    args: readonly string[],
    {
      name = command,
      forks = false,
      ...options
    }: SpawnOptions & { name?: string; forks?: boolean },
  ) {
    const child = execa(command, args, {
      ...options,
      stdin: 'ignore',
      buffer: false,
      reject: false,
    });
    this.#name = name;
    this.#pid = child.pid;
    this.#forks = forks;
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => (this.#output += text));
    }

    const finished = child.then(({ shortMessage }) => {
      if (child.pid === undefined) this.#output += shortMessage ?? '';
    });
    // A daemon left behind by the program keeps its pipes open, so their end is not waited for long.
    const exitedAndDrained = once(child, 'exit').then(
      () => sleep(500, undefined, { ref: false }),
      () => finished,
    );
    this.exited = Promise.race([finished, exitedAndDrained]).then(() => {
      this.#running = false;
      return { exitCode: child.exitCode ?? undefined, signal: child.signalCode ?? undefined };
    });
  }

  get pid(): number | undefined {
    return this.#pid;
  }

  /** Of the program itself, where `pid` may be its launcher's. */
  get programPid(): number | undefined {
    return this.#forks && this.#pid !== undefined ? childOf(this.#pid) : this.#pid;
  }

  get running(): boolean {
    return this.#running;
  }

  /** Standard output and standard error so far, in the order of their arrival. */
  output(): string {
    return this.#output;
  }

  /** Fails, showing the output, at the deadline or as soon as the program has ended. */
  async waitForOutput(pattern: RegExp, { timeoutMs = 120_000 } = {}): Promise<RegExpExecArray> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const match = new RegExp(pattern).exec(this.#output);
      if (match) return match;
      if (!this.#running || performance.now() > deadline) {
        const what = this.#running ? `ran for ${timeoutMs} ms` : 'ended';
        throw new Error(
          `${this.#name} ${what} without printing ${String(pattern)}. Its output:\n${this.#output}`,
        );
      }
      await sleep(20);
    }
  }

  kill(signal: NodeJS.Signals = 'SIGTERM'): void {
    if (!this.#running || this.#pid === undefined) return;
    signalIfAlive(this.programPid ?? this.#pid, signal);
    // nsenter stops itself when its child is stopped, and reaps nothing until it is continued.
    if (this.#forks && (signal === 'SIGCONT' || signal === 'SIGKILL')) {
      signalIfAlive(this.#pid, 'SIGCONT');
    }
  }

  /** SIGTERM, then SIGKILL if that is not enough. Safe to repeat. */
  async stop(): Promise<Exit> {
    this.kill('SIGTERM');
    this.kill('SIGCONT');
    const insist = setInterval(() => this.kill('SIGKILL'), GRACE_MS);
    try {
      return await this.exited;
    } finally {
      clearInterval(insist);
    }
  }
}

/** Starts a program in the test's own namespaces. */
export function spawn(
  command: string,
  args: readonly string[] = [],
  options: SpawnOptions = {},
): TestProcess {
  requireProgram(command, options.env?.PATH);
  return new TestProcess(command, args, options);
}
