/** The scheduler's API. Queries answer from a snapshot, and only commands write. */
import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, MessagePattern } from '@nestjs/microservices';
import { Data, type Delivery } from '@softmetal/bus/nest';
import {
  api,
  type ApiName,
  type ApiReply,
  type ApiRequest,
  type CommandName,
  type FleetRef,
  type ListRequest,
  type PageRequest,
  subjects,
} from '@softmetal/contracts';
import { authorityCertificate } from '@softmetal/credentials';
import { Commands } from './fleets/commands';
import { Fleets } from './fleets/fleets';
import { Hosts } from './fleets/hosts';
import { Machines } from './fleets/machines';
import { Recovery } from './recovery/recovery';
import { Scheduler } from './schedule/scheduler';
import { KeySource } from './secrets/key-source';
import { Rotation } from './secrets/rotation';
import { ClusterStore } from './state/cluster-store';
import { listFleets } from './views/fleets';
import { describeHost, listHosts } from './views/hosts';
import { describeMachine, listMachines } from './views/machines';
import { listNetworks } from './views/networks';

/** Routes softmetal.api.<name> to a method, and validates the request before it gets there. */
export const Answers =
  <N extends ApiName>(name: N, subject = MessagePattern(subjects.api(name))) =>
  <Method extends (request: ApiRequest<N>, delivery: Delivery) => Promise<ApiReply<N>>>(
    target: object,
    method: string,
    descriptor: TypedPropertyDescriptor<Method>,
  ): void => {
    Data(api[name].request)(target, method, 0);
    Ctx()(target, method, 1);
    subject(target, method, descriptor);
  };

/** Like `Answers`, for softmetal.command.<name>, where a refusal becomes the event command.rejected. */
const Consumes = <N extends CommandName>(name: N): ReturnType<typeof Answers<N>> =>
  Answers(name, EventPattern(subjects.command(name)));

@Controller()
export class QueriesController {
  constructor(
    private readonly store: ClusterStore,
    private readonly fleets: Fleets,
    private readonly machines: Machines,
    private readonly hosts: Hosts,
    private readonly rotation: Rotation,
    private readonly source: KeySource,
  ) {}

  @Answers('fleets.list')
  async listFleets(request: ListRequest) {
    return listFleets(await this.store.read(), request);
  }

  @Answers('machines.list')
  async listMachines(request: ApiRequest<'machines.list'>) {
    return listMachines(await this.store.read(), request);
  }

  @Answers('networks.list')
  async listNetworks(request: ListRequest) {
    return listNetworks(await this.store.read(), request);
  }

  @Answers('hosts.list')
  async listHosts(request: ApiRequest<'hosts.list'>) {
    return listHosts(await this.store.read(), request);
  }

  @Answers('nodes.list')
  listNodes(request: PageRequest) {
    return this.hosts.listNodes(request);
  }

  @Answers('machine.describe')
  async describeMachine(ref: FleetRef) {
    return describeMachine(await this.store.read(), ref);
  }

  @Answers('host.describe')
  async describeHost({ name }: ApiRequest<'host.describe'>) {
    return describeHost(await this.store.read(), name);
  }

  @Answers('fleet.preview')
  preview(manifest: unknown) {
    return this.fleets.preview(manifest);
  }

  @Answers('resource.preview')
  previewResource(request: ApiRequest<'resource.preview'>) {
    return this.fleets.previewRemovals(request);
  }

  @Answers('machine.credentials')
  credentials(ref: FleetRef) {
    return this.machines.credentials(ref);
  }

  @Answers('machine.console')
  console(ref: FleetRef) {
    return this.machines.console(ref);
  }

  @Answers('cluster.ca')
  async ca() {
    return { certificate: await authorityCertificate(this.source.read()) };
  }

  @Answers('cluster.key')
  keyStatus() {
    return this.rotation.status();
  }
}

@Controller()
export class CommandsController {
  constructor(
    private readonly scheduler: Scheduler,
    private readonly commands: Commands,
    private readonly hosts: Hosts,
    private readonly recovery: Recovery,
    private readonly rotation: Rotation,
  ) {}

  @Answers('fleet.apply')
  apply(manifest: unknown, delivery: Delivery) {
    return this.commands.apply(manifest, delivery);
  }

  @Consumes('fleet.apply')
  applyStored(manifest: unknown, delivery: Delivery) {
    return this.commands.apply(manifest, delivery);
  }

  @Answers('resource.apply')
  applyResource({ manifest, ...requester }: ApiRequest<'resource.apply'>, delivery: Delivery) {
    return this.commands.apply(manifest, delivery, requester);
  }

  @Answers('fleet.delete')
  delete(ref: FleetRef, delivery: Delivery) {
    return this.commands.delete(ref, delivery);
  }

  @Consumes('fleet.delete')
  deleteStored(ref: FleetRef, delivery: Delivery) {
    return this.commands.delete(ref, delivery);
  }

  @Answers('resource.delete')
  deleteResource({ owner, ...ref }: ApiRequest<'resource.delete'>, delivery: Delivery) {
    return this.commands.delete(ref, delivery, { owner });
  }

  @Answers('fleet.rotate')
  rotate(ref: FleetRef, delivery: Delivery) {
    return this.commands.rotate(ref, delivery);
  }

  @Answers('machine.power')
  power(request: ApiRequest<'machine.power'>, delivery: Delivery) {
    return this.commands.power(request, delivery);
  }

  @Consumes('machine.power')
  powerStored(request: ApiRequest<'machine.power'>, delivery: Delivery) {
    return this.commands.power(request, delivery);
  }

  @Answers('host.cordon')
  cordon(request: ApiRequest<'host.cordon'>) {
    return this.scheduler.afterPlan(this.hosts.cordon(request));
  }

  @Answers('host.retire')
  retire(request: ApiRequest<'host.retire'>) {
    return this.scheduler.afterPlan(this.hosts.retire(request));
  }

  @Answers('host.trust')
  trust(request: ApiRequest<'host.trust'>) {
    return this.scheduler.afterPlan(this.hosts.trust(request));
  }

  @Answers('cluster.rotate')
  rotateKey(request: ApiRequest<'cluster.rotate'>) {
    return this.scheduler.afterPlan(this.rotation.rotate(request));
  }

  @Answers('nodes.put')
  putNodes(request: ApiRequest<'nodes.put'>) {
    return this.hosts.putNodes(request);
  }

  @Answers('store.recover')
  recover() {
    return this.scheduler.afterPlan(this.recovery.recover());
  }
}
