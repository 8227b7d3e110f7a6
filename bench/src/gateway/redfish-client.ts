import { Agent, request } from 'undici';
import type { TestHost } from '@softmetal/rig';
import { REDFISH_HTTP_PORT } from '../installation';
import { insist } from '../measure';
import { type BenchMachine, LOGIN } from './fleet';

export const AUTHORIZATION = `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`;

export const systemPath = ({ uuid }: BenchMachine): string => `/redfish/v1/Systems/${uuid}`;

/** Keeps its connections until it is closed. */
export class RedfishClient {
  private readonly dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
  private credentials: Record<string, string> = { authorization: AUTHORIZATION };

  constructor(readonly origin: string) {}

  system(machine: BenchMachine): Promise<string> {
    return this.send('GET', systemPath(machine)).then(({ text }) => text);
  }

  async power(machine: BenchMachine): Promise<unknown> {
    return (JSON.parse(await this.system(machine)) as { PowerState?: unknown }).PowerState;
  }

  async reset(machine: BenchMachine, ResetType: 'On' | 'ForceOff'): Promise<void> {
    await this.send('POST', `${systemPath(machine)}/Actions/ComputerSystem.Reset`, { ResetType });
  }

  async insert(machine: BenchMachine, Image: string): Promise<void> {
    await this.send('POST', mediaAction(machine, 'InsertMedia'), { Image });
  }

  async eject(machine: BenchMachine): Promise<void> {
    await this.send('POST', mediaAction(machine, 'EjectMedia'), {});
  }

  /** Uses a session from now on, and gives the way to end it. */
  async logIn(): Promise<() => Promise<unknown>> {
    const { headers } = await this.send('POST', '/redfish/v1/SessionService/Sessions', {
      UserName: LOGIN.username,
      Password: LOGIN.password,
    });
    this.credentials = { 'x-auth-token': String(headers['x-auth-token']) };
    return () => this.send('DELETE', String(headers.location));
  }

  close(): Promise<void> {
    return this.dispatcher.close();
  }

  private async send(method: 'GET' | 'POST' | 'DELETE', path: string, json?: object) {
    const { statusCode, headers, body } = await request(this.origin + path, {
      method,
      dispatcher: this.dispatcher,
      headers: { ...this.credentials, ...(json && { 'content-type': 'application/json' }) },
      body: json && JSON.stringify(json),
    });
    const text = await body.text();
    insist(statusCode < 300, `${method} ${path} succeeds, but it gave ${statusCode} ${text}`);
    return { headers, text };
  }
}

const mediaAction = (machine: BenchMachine, name: string): string =>
  `${systemPath(machine)}/VirtualMedia/Cd/Actions/VirtualMedia.${name}`;

/** Of the port that shows all machines over plain HTTP. */
export const gatewayClient = ({ address }: TestHost): RedfishClient =>
  new RedfishClient(`http://${address}:${REDFISH_HTTP_PORT}`);

/** Of a machine's own port. */
export const machineClient = ({ address }: TestHost, { port }: BenchMachine): RedfishClient =>
  new RedfishClient(`https://${address}:${port}`);
