import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { urlHost } from '@softmetal/contracts';
import { authorityCertificate, type HostKey, issueServerCertificate } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';

export interface Answer {
  status: number;
  body: unknown;
}

export interface Endpoint {
  readonly isReachable: boolean;
  list(): Answer;
  command(body: unknown, token: string): Promise<Answer>;
}

export const refusal = (status: number, faultstring: string): Answer => ({
  status,
  body: { faultstring },
});

/** A command can carry a config drive. */
const MAX_BODY_BYTES = 16 * 2 ** 20;

/** One port for the agents of all machines, each under a path of its own. */
export class AgentServer {
  readonly #endpoints = new Map<string, Endpoint>();

  constructor(
    private readonly key: HostKey,
    private readonly place: { bind: string; port: number; address: string; names: string[] },
  ) {}

  /** Serves an agent until `signal` is aborted, and returns what its heartbeats tell Ironic. */
  async serve(
    uuid: string,
    endpoint: Endpoint,
    signal: AbortSignal,
  ): Promise<{ url: string; authority: string }> {
    const { address, port } = this.place;
    signal.throwIfAborted();
    // Older Ironics list commands without a token, so the path is what keeps others out.
    const path = this.key.derive('agent-path', uuid).toString('hex', 0, 16);
    this.#endpoints.set(path, endpoint);
    signal.addEventListener('abort', () => this.#endpoints.delete(path));
    const url = `https://${urlHost(address)}:${port}/${path}`;
    return { url, authority: await authorityCertificate(this.key) };
  }

  async listen(): Promise<void> {
    const { bind, port, names } = this.place;
    const server = createServer(await issueServerCertificate(this.key, names), (request, reply) => {
      const send = (answer: Answer | undefined): void => {
        // A machine that is off, or whose cable is pulled, does not answer.
        if (!answer) return void reply.destroy();
        reply.writeHead(answer.status, { 'content-type': 'application/json' });
        reply.end(JSON.stringify(answer.body));
      };
      this.#answer(request).then(send, (error: unknown) => send(refusal(400, messageOf(error))));
    });
    await once(server.listen(port, bind), 'listening').catch((cause: unknown) => {
      throw new Error(`${messageOf(cause)}: choose another --agent-port`, { cause });
    });
  }

  async #answer(request: IncomingMessage): Promise<Answer | undefined> {
    const { pathname, searchParams } = new URL(request.url ?? '', 'https://agent');
    const [, path = ''] = /^\/(\w+)\/v1\/commands\/?$/.exec(pathname) ?? [];
    const endpoint = this.#endpoints.get(path);
    if (!endpoint?.isReachable) return undefined;
    if (request.method !== 'POST') return endpoint.list();
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES))
      return refusal(413, `A command needs a Content-Length of at most ${MAX_BODY_BYTES}.`);
    return endpoint.command(await json(request), searchParams.get('agent_token') ?? '');
  }
}
