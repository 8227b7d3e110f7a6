import { Agent, type Dispatcher, request } from 'undici';
import { z } from 'zod';
import { bmcEndpoints, Power } from '@softmetal/contracts';
import { authorityCertificate, type ClusterKey } from '@softmetal/credentials';
import { messageOf } from '@softmetal/process';
import type { Assignment } from '../placement/assignments';

const System = z.object({ PowerState: Power });
const RedfishError = z.object({ error: z.object({ message: z.string() }) });

/** Reaches this host's machines as any Redfish client would: at their own address, with their login. */
export class BmcClient {
  private constructor(
    private readonly key: ClusterKey,
    private readonly address: string,
    private readonly dispatcher: Dispatcher,
  ) {}

  static async create(key: ClusterKey, address: string): Promise<BmcClient> {
    const connect = { ca: await authorityCertificate(key) };
    return new BmcClient(key, address, new Agent({ connect, headersTimeout: 50_000 }));
  }

  async power(target: Assignment): Promise<Power> {
    return System.parse(await this.send(target, 'GET')).PowerState;
  }

  async reset(target: Assignment, ResetType: 'On' | 'ForceOff' | 'PowerCycle'): Promise<void> {
    await this.send(target, 'POST', { ResetType }, '/Actions/ComputerSystem.Reset');
  }

  async bootOnceFromNetwork(target: Assignment): Promise<void> {
    const Boot = { BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Once' };
    await this.send(target, 'PATCH', { Boot });
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private async send(
    { fleet, machine }: Assignment,
    method: 'GET' | 'POST' | 'PATCH',
    body?: object,
    path = '',
  ): Promise<unknown> {
    const url = bmcEndpoints(this.address, machine).redfish + path;
    const { username, password } = this.key.loginFor(machine.uuid, fleet.credentials);
    try {
      const response = await request(url, {
        dispatcher: this.dispatcher,
        method,
        headers: {
          authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`,
          ...(body && { 'content-type': 'application/json' }),
        },
        body: body && JSON.stringify(body),
      });
      const text = await response.body.text();
      const reply: unknown = text === '' ? undefined : JSON.parse(text);
      if (response.statusCode < 300) return reply;
      const detail = RedfishError.safeParse(reply).data?.error.message ?? 'no detail';
      throw new Error(`HTTP ${response.statusCode}, ${detail}`);
    } catch (cause) {
      throw new Error(`${method} ${url}: ${messageOf(cause)}`, { cause });
    }
  }
}
