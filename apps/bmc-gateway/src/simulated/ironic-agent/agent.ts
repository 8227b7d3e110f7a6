import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { VERSION } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { backoffMs, retry } from '@softmetal/retry';
import { sha256 } from '../../bmc';
import type { Computer } from '../computer';
import { COMMANDS, type Handler } from './commands';
import { inspectionOf } from './inventory';
import type { AgentMemory, Command } from './memory';
import { type AgentServer, type Answer, type Endpoint, refusal } from './server';

const VERSION_HEADER = 'x-openstack-ironic-api-version';
/** Ironic gives this in place of a token that it has issued before. */
const HIDDEN_TOKEN = '******';
const MAX_COMMANDS = 100;
const RETRIES = { firstDelayMs: 1000, maxDelayMs: 15_000 };
/** ironic-inspector fails the node for good if the inventory comes before Ironic has seen the power go on. */
const INSPECTOR_DELAY_MS = 30_000;
const INSPECTION_MS = 300_000;
/** Ironic still holds its lock on the node just after it has sent a step. */
const FIRST_HEARTBEAT_MS = 500;

const Lookup = z.object({
  node: z.object({ uuid: z.string() }),
  config: z.object({ heartbeat_timeout: z.number(), agent_token: z.string().nullish() }),
});
const Inspected = z.object({ uuid: z.string() });
const Sent = z.object({ name: z.string(), params: z.unknown().optional() });

/** Acts as ironic-python-agent does: it reports its inventory, looks itself up, sends heartbeats and runs steps. */
export class IronicAgent implements Endpoint {
  readonly #arguments: Map<string, string>;
  readonly #signal: AbortSignal;
  /** Aborting this ends the wait for the next heartbeat. */
  #pause = new AbortController();
  #lastProblem = '';

  constructor(
    private readonly computer: Computer,
    private memory: AgentMemory,
    private readonly parts: { save: (memory: AgentMemory) => void; server: AgentServer },
  ) {
    this.#signal = computer.signal;
    const pairs = memory.kernelArguments.matchAll(/(?<=^|\s)ipa-([\w-]+)=(\S*)/g);
    this.#arguments = new Map([...pairs].map(([, name = '', value = '']) => [name, value]));
  }

  get isReachable(): boolean {
    return !this.memory.isLockedDown && this.computer.view.nics.some((nic) => nic.hasCarrier);
  }

  async run(): Promise<void> {
    const [first] = this.#arguments.get('api-url')?.split(',') ?? [];
    const api = first?.replace(/\/(v1\/?)?$/, '');
    if (!this.memory.node) {
      this.computer.say("Ironic's agent has started.");
      const uuid = await this.#inspect(api);
      if (api) await this.#lookUp(api, uuid);
    }
    if (!api || !this.memory.node) return;
    const callback = await this.parts.server.serve(this.computer.uuid, this, this.#signal);
    const last = this.memory.commands.at(-1);
    const [, handler] =
      [...COMMANDS].find(([name]) => name.endsWith(`.${last?.command_name}`)) ?? [];
    if (last?.command_status === 'RUNNING' && handler) void this.#execute(last, handler);
    await this.#sendHeartbeats(api, this.memory.node, callback);
  }

  list(): Answer {
    return { status: 200, body: { commands: this.memory.commands } };
  }

  async command(body: unknown, token: string): Promise<Answer> {
    const { node, commands } = this.memory;
    if (node?.token !== undefined && !sha256(token).equals(sha256(node.token)))
      return refusal(401, 'The token is not valid.');
    const { name = '', params } = Sent.safeParse(body).data ?? {};
    const handler = COMMANDS.get(name);
    if (!handler) return refusal(400, `Unknown command: ${name.slice(0, 100)}`);
    const last = commands.at(-1);
    if (last?.command_status === 'RUNNING')
      return refusal(409, `The agent is busy with the command ${last.command_name}.`);
    const command: Command = {
      id: randomUUID(),
      command_name: name.slice(name.indexOf('.') + 1),
      command_status: 'RUNNING',
      command_result: null,
      command_error: null,
    };
    this.#save({
      commands: [...commands, command].slice(-MAX_COMMANDS),
      running: params,
      isLockedDown: name === 'system.lockdown',
    });
    const ended = this.#execute(command, handler);
    return { status: 200, body: handler.isInBackground ? command : await ended };
  }

  async #execute(command: Command, handler: Handler): Promise<Command> {
    let ended: Command;
    try {
      const result = (await handler.run(this.computer, this.memory.running)) ?? null;
      ended = { ...command, command_status: 'SUCCEEDED', command_result: result };
    } catch (error) {
      const details = messageOf(error);
      const failure = { type: 'CommandExecutionError', code: 500, message: details, details };
      ended = { ...command, command_status: 'FAILED', command_error: failure };
      if (!this.#signal.aborted) this.computer.announce(`The step has failed: ${details}.`);
    }
    try {
      this.#save({ commands: [...this.memory.commands.slice(0, -1), ended], running: undefined });
    } catch (error) {
      if (!this.#signal.aborted) this.#complain('The agent cannot save its state', error);
    }
    if (handler.isInBackground) this.#pause.abort();
    return ended;
  }

  /**
   * Returns the node's UUID if Ironic takes the inventory at once. This machine can be up before Ironic
   * has begun to wait for it, so after a refusal the agent goes on, and tries again meanwhile.
   */
  async #inspect(api: string | undefined): Promise<string | undefined> {
    const ownUrl = this.#arguments.has('inspection-collectors') && api;
    const url =
      this.#arguments.get('inspection-callback-url') ??
      (ownUrl && `${ownUrl}/v1/continue_inspection`);
    if (!url) return undefined;
    const signal = this.#signal;
    if (url.endsWith('/v1/continue')) await sleep(INSPECTOR_DELAY_MS, undefined, { signal });
    const send = async (): Promise<string | undefined> => {
      const reply = await this.#call(url, { json: inspectionOf(this.computer.view) });
      this.computer.announce('The agent has sent its inventory.');
      return Inspected.safeParse(reply).data?.uuid;
    };
    // A node that is sent commands is not being inspected.
    const when = () => this.memory.commands.length === 0;
    return send().catch(() => {
      sleep(RETRIES.firstDelayMs, undefined, { signal })
        .then(() => retry(send, { ...RETRIES, timeoutMs: INSPECTION_MS, when, signal }))
        .catch((error: unknown) => {
          if (!signal.aborted && when()) this.#complain('The inventory was not taken', error);
        });
      return undefined;
    });
  }

  async #lookUp(api: string, uuid: string | undefined): Promise<void> {
    const addresses = this.computer.view.nics.map(({ mac }) => mac).join();
    const query = new URLSearchParams({ addresses, ...(uuid && { node_uuid: uuid }) });
    const ask = () =>
      this.#call(`${api}/v1/lookup?${query.toString()}`, { version: '1.62' })
        .then((reply) => Lookup.parse(reply))
        .catch((error: unknown) => {
          this.#complain('The look-up has failed', error);
          throw error;
        });
    const { node, config } = await retry(ask, { ...RETRIES, signal: this.#signal });
    const issued = config.agent_token === HIDDEN_TOKEN ? undefined : config.agent_token;
    const token = issued ?? this.#arguments.get('agent-token');
    this.computer.announce(`The agent has found its node, ${node.uuid}.`);
    this.#save({ node: { uuid: node.uuid, token, timeoutSeconds: config.heartbeat_timeout } });
  }

  /**
   * Ironic drops a heartbeat that finds the node locked. That is likely when steps take no time, so
   * the pause is short after each step, and doubles until it is as long as the real agent's.
   */
  async #sendHeartbeats(
    api: string,
    { uuid, token, timeoutSeconds }: NonNullable<AgentMemory['node']>,
    callback: { url: string; authority: string },
  ): Promise<void> {
    const json = {
      callback_url: callback.url,
      agent_verify_ca: callback.authority,
      agent_token: token,
      agent_version: `simulated-${VERSION}`,
    };
    this.#signal.addEventListener('abort', () => this.#pause.abort());
    for (let beats = 1; !this.#signal.aborted && !this.memory.isLockedDown; beats++) {
      const { signal } = (this.#pause = new AbortController());
      const isTaken = await this.#call(`${api}/v1/heartbeat/${uuid}`, { json, version: '1.68' })
        .then(() => true)
        .catch((error: unknown) => this.#complain('A heartbeat has failed', error));
      const maxDelayMs = isTaken ? timeoutSeconds * (300 + 300 * Math.random()) : 10_000;
      const pauseMs = backoffMs(beats, { firstDelayMs: 2 * FIRST_HEARTBEAT_MS, maxDelayMs });
      if (await sleep(pauseMs, true, { signal }).catch(() => false)) continue;
      beats = 0;
      await sleep(FIRST_HEARTBEAT_MS);
    }
  }

  async #call(url: string, { json, version }: { json?: object; version?: string }) {
    const { status, text } = await this.computer.request(url, {
      json,
      headers: { accept: 'application/json', ...(version && { [VERSION_HEADER]: version }) },
      isInsecure: /^(1|true|yes)$/i.test(this.#arguments.get('insecure') ?? ''),
    });
    this.#signal.throwIfAborted();
    if (status >= 300) throw new Error(`the answer was ${status}`);
    try {
      return JSON.parse(text || 'null') as unknown;
    } catch {
      // The parser's message would quote the answer, which may be any server's.
      throw new Error('the answer was not JSON');
    }
  }

  #complain(what: string, error: unknown): void {
    const cause = error instanceof z.ZodError ? "the answer was not Ironic's" : messageOf(error);
    const problem = `${what}: ${cause}.`;
    if (problem !== this.#lastProblem && !this.#signal.aborted) this.computer.announce(problem);
    this.#lastProblem = problem;
  }

  #save(change: Partial<AgentMemory>): void {
    this.memory = { ...this.memory, ...change };
    this.parts.save(this.memory);
  }
}
