import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Injectable } from '@nestjs/common';
import { Agent, buildConnector, request, type Dispatcher } from 'undici';
import * as z from 'zod';
import { bmcAddressOf } from '@softmetal/command-line';
import { bmcEndpoints, type Power, SELF_TEST_HEADER } from '@softmetal/contracts';
import { authorityCertificate, CLUSTER_SERVER_NAME, Keyring } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import type { Assignment } from '../placement/assignments';
import { Settings } from '../settings';

/** The gateway takes up new secrets a moment after the agent has saved them. */
const NEW_SECRETS_MS = 1000;
/** A gateway that is taking on thousands of simulated machines is slow to accept a connection. */
const CONNECT_MS = { real: 10_000, simulated: 45_000 };

/** A machine that is powering on or off still counts as being in its old state. */
const POWER_STATES = { On: 'On', Off: 'Off', PoweringOn: 'Off', PoweringOff: 'On' } as const;
const System = z.object({ PowerState: z.enum(['On', 'Off', 'PoweringOn', 'PoweringOff']) });
const RedfishError = z.object({ error: z.object({ message: z.string() }) });

/** One machine's Redfish endpoint. */
export interface BmcConnection {
  power(): Promise<Power>;
  reset(type: 'On' | 'ForceOff' | 'PowerCycle'): Promise<unknown>;
  bootOnceFromNetwork(): Promise<unknown>;
}

/** The simulated hosts of a process have one key, and share their connections. */
const dispatchers = new WeakMap<Keyring['hostKey'], Promise<Dispatcher>>();

async function dispatcherFor(
  { hostKey, clusterKey }: Keyring,
  { simulate }: Settings,
): Promise<Dispatcher> {
  const ca = await Promise.all([hostKey, clusterKey ?? hostKey].map(authorityCertificate));
  const timeout = simulate === undefined ? CONNECT_MS.real : CONNECT_MS.simulated;
  const connector = buildConnector({ secureContext: createSecureContext({ ca }), timeout });
  return new Agent({
    connect: (options, done) => connector({ ...options, servername: CLUSTER_SERVER_NAME }, done),
  });
}

/** Reaches this host's machines as any Redfish client would, at their published addresses. */
@Injectable()
export class BmcClient {
  private readonly dispatcher: Promise<Dispatcher>;

  constructor(
    private readonly keyring: Keyring,
    private readonly settings: Settings,
  ) {
    this.dispatcher = dispatchers.get(keyring.hostKey) ?? dispatcherFor(keyring, settings);
    dispatchers.set(keyring.hostKey, this.dispatcher);
  }

  /**
   * Logs in with the machine's password. A start can take minutes, as when VFIO pins the memory of a
   * big guest, so this waits for longer than the gateway waits for libvirt.
   */
  asUser(target: Assignment): BmcConnection {
    const login = () => {
      const secrets = this.keyring.secretsFor(target.machine.uuid, target.fleet.credentials);
      const pair = Buffer.from(`${secrets?.username ?? ''}:${secrets?.password ?? ''}`);
      return {
        authorization: `Basic ${pair.toString('base64')}`,
        [SELF_TEST_HEADER]: this.keyring.operatorToken(target.machine.uuid) ?? '',
      };
    };
    return this.connect(target, login, 150_000);
  }

  /** Works after the password was changed through the BMC, and gives up before the CLI's request does. */
  asOperator(target: Assignment): BmcConnection {
    const login = () => ({ 'x-auth-token': this.keyring.operatorToken(target.machine.uuid) ?? '' });
    return this.connect(target, login, 50_000);
  }

  private connect(
    { machine }: Assignment,
    login: () => Record<string, string>,
    timeoutMs: number,
  ): BmcConnection {
    const { simulate, redfishPort } = this.settings;
    const place = simulate === undefined ? machine : { uuid: machine.uuid, bmcPort: redfishPort };
    let credentials = login();
    const send = async (method: string, body?: object, path = ''): Promise<unknown> => {
      const url = bmcEndpoints(bmcAddressOf(this.settings), place).redfish + path;
      try {
        const ask = async () =>
          request(url, {
            dispatcher: await this.dispatcher,
            headersTimeout: timeoutMs,
            method,
            headers: { ...credentials, ...(body && { 'content-type': 'application/json' }) },
            body: body && JSON.stringify(body),
          });
        let response = await ask();
        if (response.statusCode === 401) {
          await Promise.all([response.body.dump(), sleep(NEW_SECRETS_MS)]);
          credentials = login();
          response = await ask();
        }
        const text = await response.body.text();
        const reply: unknown = text === '' ? undefined : JSON.parse(text);
        if (response.statusCode < 300) return reply;
        const detail = RedfishError.safeParse(reply).data?.error.message ?? 'no detail';
        throw new Error(`HTTP ${response.statusCode}, ${detail}`);
      } catch (cause) {
        throw new Error(`${method} ${url}: ${messageOf(cause)}`, { cause });
      }
    };
    const Boot = { BootSourceOverrideTarget: 'Pxe', BootSourceOverrideEnabled: 'Once' };
    return {
      power: async () => POWER_STATES[System.parse(await send('GET')).PowerState],
      reset: (ResetType) => send('POST', { ResetType }, '/Actions/ComputerSystem.Reset'),
      bootOnceFromNetwork: () => send('PATCH', { Boot }),
    };
  }
}
