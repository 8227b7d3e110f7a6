import { Injectable } from '@nestjs/common';
import { Bus } from '@softmetal/bus';
import {
  api,
  type ApiReply,
  type ApiRequest,
  CONSOLE_PATH,
  displayName,
  type FleetRef,
  keyOf,
  type PlacedFleet,
  type Placement,
  RequestError,
  type Shape,
  shapeOf,
  subjects,
} from '@softmetal/contracts';
import { authorityCertificate } from '@softmetal/credentials';
import { ClusterStore } from '../state/cluster-store';
import type { Snapshot } from '../state/snapshot';
import { machinesOn } from '../views/machines';

const POWER_TIMEOUT_MS = 55_000;

@Injectable()
export class Machines {
  constructor(
    private readonly store: ClusterStore,
    private readonly bus: Bus,
  ) {}

  async credentials(ref: FleetRef): Promise<ApiReply<'machine.credentials'>> {
    const snapshot = await this.store.read();
    const { uuid, fleet, shape } = find(snapshot, ref);
    const { username, password, vncPassword } = snapshot.key.secretsFor(uuid, fleet.credentials);
    return { username, password, vncPassword: shape.vnc ? vncPassword : undefined };
  }

  async console(ref: FleetRef): Promise<ApiReply<'machine.console'>> {
    const snapshot = await this.store.read();
    const { uuid, placement } = find(snapshot, ref);
    const machine = machinesOn(placement, snapshot).find((view) => view.uuid === uuid);
    if (!machine?.bmc) {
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
    const { uuid, placement } = find(snapshot, ref);
    const { host } = placement;
    // The request would only time out, and hold up the commands that wait behind this one.
    if (snapshot.hosts.get(host)?.silent !== false) {
      const message = `${displayName(ref)}: the agent of ${host} is silent; use its BMC`;
      throw new RequestError('Unavailable', message);
    }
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

function find(
  snapshot: Snapshot,
  ref: FleetRef,
): { placement: Placement; fleet: PlacedFleet; uuid: string; shape: Shape } {
  for (const placement of snapshot.placements.values()) {
    for (const fleet of placement.fleets.filter(({ namespace }) => namespace === ref.namespace)) {
      const machine = fleet.machines.find(({ name, uuid }) => [name, uuid].includes(ref.name));
      if (machine) return { placement, fleet, uuid: machine.uuid, shape: shapeOf(fleet, machine) };
    }
  }
  const waiting = snapshot.plan.unplaced.find((machine) => keyOf(machine) === keyOf(ref));
  const namesake = [...snapshot.placements.values()]
    .flatMap(({ fleets }) => fleets)
    .find(({ machines }) => machines.some(({ name }) => name === ref.name));
  const hint = namesake ? `; did you mean ${keyOf({ ...namesake, name: ref.name })}?` : '';
  const message = waiting
    ? `${displayName(ref)} is not placed yet: ${waiting.message}`
    : `there is no machine ${displayName(ref)}${hint}`;
  throw new RequestError('NotFound', message);
}
