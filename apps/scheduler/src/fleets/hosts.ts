import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { StateStore } from '@softmetal/bus';
import {
  type ApiReply,
  type ApiRequest,
  type HostPolicy,
  RequestError,
} from '@softmetal/contracts';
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
      const changed = cordoned !== policy.cordoned;
      if (!changed && !cordoned && policy.node?.unschedulable) {
        throw new RequestError('Refused', `its Node is cordoned: run "kubectl uncordon ${name}"`);
      }
      if (changed) await store.putPolicy({ ...policy, cordoned });
      return { changed };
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
