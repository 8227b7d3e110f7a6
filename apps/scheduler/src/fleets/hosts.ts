import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { StateStore } from '@softmetal/bus';
import {
  type ApiReply,
  type ApiRequest,
  type HostPolicy,
  RequestError,
} from '@softmetal/contracts';
import { tombstoned } from '../schedule/retirement';
import { Scheduler } from '../schedule/scheduler';
import { page } from '../views/page';

const policyOf = ({ policies }: StateStore, host: string): HostPolicy =>
  policies.get(host) ?? { format: 1, host, cordoned: false };

@Injectable()
export class Hosts {
  constructor(private readonly scheduler: Scheduler) {}

  cordon({ name, cordoned }: ApiRequest<'host.cordon'>): Promise<ApiReply<'host.cordon'>> {
    return this.scheduler.transact(async (store, { hosts, placements }) => {
      if (!hosts.has(name) && !placements.has(name) && !store.policies.has(name)) {
        throw new RequestError('NotFound', `there is no host ${name}`);
      }
      const policy = policyOf(store, name);
      if (policy.retired && !cordoned) {
        if (store.placements.get(name)?.fleets.length) {
          throw new RequestError(
            'Refused',
            `${name} is retired until its agent has reported its machines gone`,
          );
        }
        await store.putPolicy({ ...policy, cordoned, retired: undefined });
        return { changed: true };
      }
      const changed = cordoned !== policy.cordoned;
      if (!changed && !cordoned && policy.node?.unschedulable) {
        throw new RequestError('Refused', `its Node is cordoned: run "kubectl uncordon ${name}"`);
      }
      if (changed) await store.putPolicy({ ...policy, cordoned });
      return { changed };
    });
  }

  /** The operator's word that a host is gone. Its fleets go on without it. */
  async retire({ name }: ApiRequest<'host.retire'>): Promise<ApiReply<'host.retire'>> {
    await this.scheduler.settled();
    return this.scheduler.transact(async (store, { hosts }) => {
      const [host, placement] = [hosts.get(name), store.placements.get(name)];
      if (!host && !placement) throw new RequestError('NotFound', `there is no host ${name}`);
      const policy = policyOf(store, name);
      if (!policy.retired && host && !host.silent && host.report.machines.length > 0) {
        throw new RequestError(
          'Refused',
          `${name} still reports its machines, so it is not gone: stop its agent first`,
        );
      }
      // In this order, a crash leaves machines that wait to be removed, and never two of a name.
      if (placement) await store.putPlacement(tombstoned(placement));
      await store.putPolicy({ ...policy, retired: true });
      return { machines: placement?.fleets.flatMap(({ machines }) => machines).length ?? 0 };
    });
  }

  listNodes(request: ApiRequest<'nodes.list'>): Promise<ApiReply<'nodes.list'>> {
    return this.scheduler.transact(({ policies }) => {
      const nodes = [...policies.values()].flatMap(({ host, node }) =>
        node ? [{ name: host, node }] : [],
      );
      return Promise.resolve(page(nodes, ({ name }) => name, request));
    });
  }

  /** Also for Nodes that are no hosts yet, so that a host's first plan already knows its Node. */
  putNodes({ items }: ApiRequest<'nodes.put'>): Promise<ApiReply<'nodes.put'>> {
    return this.scheduler.transact(async (store) => {
      for (const { name, node } of items) {
        const policy = policyOf(store, name);
        if (!isDeepStrictEqual(policy.node, node)) await store.putPolicy({ ...policy, node });
      }
      return {};
    });
  }
}
