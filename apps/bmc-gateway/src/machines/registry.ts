import { EventEmitter } from 'node:events';
import type { Bmc } from '../bmc';

/** With no address, on the one that the gateway is bound to. */
export interface Endpoint {
  address?: string;
  port: number;
}

/** The ports that show one machine alone. */
export interface Endpoints {
  ipmi?: Endpoint;
  redfish?: Endpoint;
}

export interface Served extends Endpoints {
  bmc: Bmc;
}

/** The machines that have a BMC now. Only Discovery adds and removes them. */
export class Registry extends EventEmitter<{ changed: [] }> {
  /** False until libvirt has listed its domains: before that, a machine's absence means nothing. */
  complete = false;

  private readonly byUuid = new Map<string, Served>();

  all(): Served[] {
    return [...this.byUuid.values()];
  }

  get(uuid: string): Bmc | undefined {
    return this.byUuid.get(uuid)?.bmc;
  }

  endpointsOf(uuid: string): Endpoints {
    return this.byUuid.get(uuid) ?? {};
  }

  find(uuidOrName: string): Bmc | undefined {
    return (
      this.get(uuidOrName.toLowerCase()) ??
      this.all().find(({ bmc }) => bmc.machine.name === uuidOrName)?.bmc
    );
  }

  set(served: Served): void {
    this.byUuid.set(served.bmc.machine.uuid, served);
    this.emit('changed');
  }

  delete(uuid: string): void {
    if (this.byUuid.delete(uuid)) this.emit('changed');
  }
}
