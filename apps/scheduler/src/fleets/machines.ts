import { Injectable } from '@nestjs/common';
import { Bus } from '@softmetal/bus';
import {
  api,
  type ApiReply,
  type ApiRequest,
  CONSOLE_PATH,
  displayName,
  type FleetRef,
  RequestError,
  shapeOf,
  subjects,
} from '@softmetal/contracts';
import { authorityCertificate } from '@softmetal/credentials';
import { ClusterStore } from '../state/cluster-store';
import { find, requireAgent } from './selection';

const POWER_TIMEOUT_MS = 55_000;

@Injectable()
export class Machines {
  constructor(
    private readonly store: ClusterStore,
    private readonly bus: Bus,
  ) {}

  async credentials(ref: FleetRef): Promise<ApiReply<'machine.credentials'>> {
    const snapshot = await this.store.read();
    const { machine, fleet } = find(snapshot, ref);
    const { username, password, vncPassword } = snapshot.key.secretsFor(
      machine.uuid,
      fleet.credentials,
    );
    return {
      username,
      password,
      vncPassword: shapeOf(fleet, machine).vnc ? vncPassword : undefined,
    };
  }

  async console(ref: FleetRef): Promise<ApiReply<'machine.console'>> {
    const snapshot = await this.store.read();
    const { view: machine, placement } = find(snapshot, ref);
    if (!machine.bmc) {
      throw new RequestError('Unavailable', `the host of ${displayName(ref)} has not reported`);
    }
    const { key, hosts } = snapshot;
    const host = hosts.get(placement.host);
    if (host?.isImpostor) {
      throw new RequestError('Unavailable', `${placement.host}: ${host.withoutSecrets ?? ''}`);
    }
    const keys = host?.report.keys;
    const authorities = keys ? [keys.authority] : [];
    // A gateway shows a certificate of the cluster's CA until it has secrets and is upgraded.
    if (keys?.holdsClusterKey !== false) authorities.push(await authorityCertificate(key));
    return {
      url: new URL(CONSOLE_PATH + machine.uuid, machine.bmc.redfish).href,
      token: key.operatorToken(machine.uuid, keys?.receipt?.keyVersion),
      ca: authorities.join(''),
    };
  }

  /**
   * The request goes through the agent, because a BMC may listen where only its own host can reach
   * it.
   */
  async power(
    { action, ...ref }: ApiRequest<'machine.power'>,
    key: string,
  ): Promise<ApiReply<'machine.power'>> {
    const snapshot = await this.store.read();
    const { view } = find(snapshot, ref);
    const { uuid, host } = view;
    requireAgent(view, undefined, snapshot);
    const to = {
      subject: subjects.hostPower(host),
      name: 'machine.power',
      who: `the agent of ${host}`,
      timeoutMs: POWER_TIMEOUT_MS,
    };
    try {
      return await this.bus.request(to, { uuid, action, key }, api['machine.power'].reply);
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      throw new RequestError(error.code, `${displayName(ref)}: ${error.message}`);
    }
  }
}
