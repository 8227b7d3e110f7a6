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
  RequestError,
  type Shape,
  shapeOf,
  subjects,
} from '@softmetal/contracts';
import { authorityCertificate, ClusterKey } from '@softmetal/credentials';
import { Scheduler } from '../schedule/scheduler';
import type { Snapshot } from '../schedule/snapshot';
import { machinesOn } from '../views/machines';

const POWER_TIMEOUT_MS = 55_000;

@Injectable()
export class Machines {
  constructor(
    private readonly scheduler: Scheduler,
    private readonly bus: Bus,
    private readonly key: ClusterKey,
  ) {}

  async credentials(ref: FleetRef): Promise<ApiReply<'machine.credentials'>> {
    const { uuid, fleet, shape } = await this.scheduler.read((snapshot) => find(snapshot, ref));
    const vncPassword = shape.vnc ? this.key.vncPassword(uuid) : undefined;
    return { ...this.key.loginFor(uuid, fleet.credentials), vncPassword };
  }

  async console(ref: FleetRef): Promise<ApiReply<'machine.console'>> {
    const machine = await this.scheduler.read((snapshot) => {
      const { uuid, host } = find(snapshot, ref);
      const placement = snapshot.placements.get(host);
      return placement && machinesOn(placement, snapshot).find((view) => view.uuid === uuid);
    });
    if (!machine?.bmc) {
      throw new RequestError('Unavailable', `the host of ${displayName(ref)} has not reported`);
    }
    return {
      url: new URL(CONSOLE_PATH + machine.uuid, machine.bmc.redfish).href,
      token: this.key.operatorToken(machine.uuid),
      ca: await authorityCertificate(this.key),
    };
  }

  /** Goes by way of the agent, since a BMC may listen where only its own host can reach it. */
  async power(
    { action, ...ref }: ApiRequest<'machine.power'>,
    key: string,
  ): Promise<ApiReply<'machine.power'>> {
    const { uuid, host } = await this.scheduler.read((snapshot) => {
      const found = find(snapshot, ref);
      // Asking would only time out, and hold up the commands that wait behind this one.
      if (snapshot.hosts.get(found.host)?.silent === false) return found;
      throw new RequestError(
        'Unavailable',
        `${displayName(ref)}: the agent of ${found.host} is silent; use its BMC`,
      );
    });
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
): { host: string; fleet: PlacedFleet; uuid: string; shape: Shape } {
  for (const { host, fleets } of snapshot.placements.values()) {
    for (const fleet of fleets.filter(({ namespace }) => namespace === ref.namespace)) {
      const machine = fleet.machines.find(({ name, uuid }) => [name, uuid].includes(ref.name));
      if (machine) return { host, fleet, uuid: machine.uuid, shape: shapeOf(fleet, machine) };
    }
  }
  const waiting = snapshot.unplaced.find((machine) => keyOf(machine) === keyOf(ref));
  const namesake = [...snapshot.placements.values()]
    .flatMap(({ fleets }) => fleets)
    .find(({ machines }) => machines.some(({ name }) => name === ref.name));
  const hint = namesake ? `; did you mean ${keyOf({ ...namesake, name: ref.name })}?` : '';
  const message = waiting
    ? `${displayName(ref)} is not placed yet: ${waiting.message}`
    : `there is no machine ${displayName(ref)}${hint}`;
  throw new RequestError('NotFound', message);
}
