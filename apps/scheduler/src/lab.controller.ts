/** The part of the scheduler's API with which tests break a lab, look into it, and reset it. */
import { Controller } from '@nestjs/common';
import type { Delivery } from '@softmetal/bus/nest';
import { type ApiRequest, type ListRequest, listQuirks } from '@softmetal/contracts';
import { Answers } from './controllers';
import { Bmcs } from './fleets/bmcs';
import { Commands } from './fleets/commands';
import { listSnapshots, Operations } from './operations/operations';
import { ClusterStore } from './state/cluster-store';

@Controller()
export class LabController {
  constructor(
    private readonly store: ClusterStore,
    private readonly commands: Commands,
    private readonly bmcs: Bmcs,
    private readonly operations: Operations,
  ) {}

  @Answers('quirks.list')
  listQuirks() {
    return Promise.resolve({ items: listQuirks() });
  }

  @Answers('fault.add')
  addFault(request: ApiRequest<'fault.add'>, delivery: Delivery) {
    return this.commands.run('fault.add', delivery, ({ key }) => this.bmcs.addFault(request, key));
  }

  @Answers('fault.clear')
  clearFaults(request: ApiRequest<'fault.clear'>, delivery: Delivery) {
    return this.commands.run('fault.clear', delivery, () => this.bmcs.clearFaults(request));
  }

  @Answers('fault.list')
  listFaults(request: ApiRequest<'fault.list'>) {
    return this.bmcs.listFaults(request);
  }

  @Answers('machine.link')
  link(request: ApiRequest<'machine.link'>, delivery: Delivery) {
    return this.commands.run('machine.link', delivery, () => this.bmcs.link(request));
  }

  @Answers('machine.settings')
  settings(request: ApiRequest<'machine.settings'>) {
    return this.bmcs.settings(request);
  }

  /** This bypasses `Commands`, because repeating the request changes nothing. */
  @Answers('machine.configure')
  configure(request: ApiRequest<'machine.configure'>) {
    return this.bmcs.settings(request);
  }

  @Answers('machine.trace')
  trace(request: ApiRequest<'machine.trace'>) {
    return this.bmcs.trace(request);
  }

  @Answers('machine.wipe')
  wipe(request: ApiRequest<'machine.wipe'>, delivery: Delivery) {
    return this.commands.plan('machine.wipe', delivery, (order) =>
      this.operations.wipe(request, order),
    );
  }

  @Answers('snapshot.create')
  createSnapshot(request: ApiRequest<'snapshot.create'>, delivery: Delivery) {
    return this.commands.plan('snapshot.create', delivery, (order) =>
      this.operations.create(request, order),
    );
  }

  @Answers('snapshot.restore')
  restoreSnapshot(request: ApiRequest<'snapshot.restore'>, delivery: Delivery) {
    return this.commands.plan('snapshot.restore', delivery, (order) =>
      this.operations.restore(request, order),
    );
  }

  @Answers('snapshot.delete')
  deleteSnapshot(request: ApiRequest<'snapshot.delete'>, delivery: Delivery) {
    return this.commands.plan('snapshot.delete', delivery, (order) =>
      this.operations.delete(request, order),
    );
  }

  @Answers('snapshot.list')
  async listSnapshots(request: ListRequest) {
    return listSnapshots(await this.store.read(), request);
  }
}
