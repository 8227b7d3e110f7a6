import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import {
  type ApiReply,
  type ApiRequest,
  type HostPolicy,
  type Placement,
  RequestError,
} from '@softmetal/contracts';
import { Scheduler } from '../schedule/scheduler';
import { canonical, isLoopback } from '../secrets/host-secrets';
import { ClusterStore } from '../state/cluster-store';
import { fingerprintOf } from '../state/hosts';
import { placementOf, type Snapshot } from '../state/snapshot';
import { page } from '../views/page';

const policyOf = ({ policies }: Snapshot, host: string): HostPolicy =>
  policies.get(host) ?? { format: 1, host, cordoned: false };

@Injectable()
export class Hosts {
  constructor(
    private readonly scheduler: Scheduler,
    private readonly store: ClusterStore,
  ) {}

  cordon({ name, cordoned }: ApiRequest<'host.cordon'>): Promise<ApiReply<'host.cordon'>> {
    return this.scheduler.transact(async (snapshot, writer) => {
      const { hosts, placements, policies } = snapshot;
      if (!hosts.has(name) && !placements.has(name) && !policies.has(name)) {
        throw new RequestError('NotFound', `there is no host ${name}`);
      }
      const policy = policyOf(snapshot, name);
      if (policy.retired && !cordoned) {
        if (snapshot.retired.get(name)?.fleets.length) {
          throw new RequestError(
            'Refused',
            `${name} is retired until its agent has reported its machines gone`,
          );
        }
        await writer.putPolicy({ ...policy, cordoned, retired: undefined });
        return { changed: true };
      }
      const changed = cordoned !== policy.cordoned;
      if (!changed && !cordoned && policy.node?.unschedulable) {
        throw new RequestError('Refused', `its Node is cordoned: run "kubectl uncordon ${name}"`);
      }
      if (changed) await writer.putPolicy({ ...policy, cordoned });
      return { changed };
    });
  }

  /** Records that a host is gone for good, so that its fleets continue without it. */
  async retire({ name }: ApiRequest<'host.retire'>): Promise<ApiReply<'host.retire'>> {
    await this.store.read();
    return this.scheduler.transact(async (snapshot, writer) => {
      const [host, placement] = [snapshot.hosts.get(name), placementOf(name, snapshot)];
      if (!host && !placement) throw new RequestError('NotFound', `there is no host ${name}`);
      const policy = policyOf(snapshot, name);
      if (!policy.retired && host && !host.silent && host.report.machines.length > 0) {
        throw new RequestError(
          'Refused',
          `${name} still reports its machines, so it is not gone: stop its agent first`,
        );
      }
      // The placement is written first. A crash in between then leaves machines that wait to be
      // removed, and never two machines with one name.
      if (placement) await writer.putPlacement(tombstoned(placement));
      await writer.putPolicy({ ...policy, retired: true });
      return { machines: placement?.fleets.flatMap(({ machines }) => machines).length ?? 0 };
    });
  }

  /**
   * Stores a host's BMC address in its policy, unless another host has that address. With `pin`, it
   * also stores the first key that the host reports.
   */
  async recordClaims(name: string, { pin }: { pin: boolean }): Promise<void> {
    const changed = (snapshot: Snapshot): HostPolicy | undefined => {
      const { report, withoutSecrets } = snapshot.hosts.get(name) ?? {};
      if (!report?.keys || withoutSecrets !== undefined) return undefined;
      const [policy, published] = [policyOf(snapshot, name), canonical(report.bmc.address)];
      const holds = (other: HostPolicy) => other.address === published && !other.retired;
      const isFree =
        policy.address === published ||
        (!isLoopback(published) && ![...snapshot.policies.values()].some(holds));
      const address = isFree ? published : undefined;
      const pinnedKey = policy.pinnedKey ?? (pin ? fingerprintOf(report.keys) : undefined);
      if (address === policy.address && pinnedKey === policy.pinnedKey) return undefined;
      return { ...policy, address, pinnedKey };
    };
    // Most calls change nothing, and must not wait behind a rollout.
    if (!changed(this.store.latest)) return;
    await this.scheduler.transact(async (snapshot, writer) => {
      const policy = changed(snapshot);
      if (policy) await writer.putPolicy(policy);
    });
  }

  trust({ name }: ApiRequest<'host.trust'>): Promise<ApiReply<'host.trust'>> {
    return this.scheduler.transact(async (snapshot, writer) => {
      const keys = snapshot.hosts.get(name)?.report.keys;
      if (!keys) throw new RequestError('NotFound', `no host ${name} has reported a key`);
      const [policy, pinnedKey] = [policyOf(snapshot, name), fingerprintOf(keys)];
      const changed = (policy.pinnedKey ?? pinnedKey) !== pinnedKey;
      if (changed) await writer.putPolicy({ ...policy, pinnedKey });
      return { changed };
    });
  }

  async listNodes(request: ApiRequest<'nodes.list'>): Promise<ApiReply<'nodes.list'>> {
    const { policies } = await this.store.refresh();
    const nodes = [...policies.values()].flatMap(({ host, node }) =>
      node ? [{ name: host, node }] : [],
    );
    return page(nodes, ({ name }) => name, request);
  }

  /**
   * Stores the facts of every Node, even one that is not a host yet, so that a host's first plan
   * already knows its Node.
   */
  putNodes({ items }: ApiRequest<'nodes.put'>): Promise<ApiReply<'nodes.put'>> {
    return this.scheduler.transact(async (snapshot, writer) => {
      for (const { name, node } of items) {
        const policy = policyOf(snapshot, name);
        if (!isDeepStrictEqual(policy.node, node)) await writer.putPolicy({ ...policy, node });
      }
      return {};
    });
  }
}

/**
 * Gives every machine a tombstone. If the host ever comes back, under any installation, it removes
 * them.
 */
export function tombstoned(placement: Placement): Placement {
  const generation = placement.generation + 1;
  const fleets = placement.fleets.map((fleet) => ({
    ...fleet,
    machines: fleet.machines.map((machine) => ({
      ...machine,
      tombstone: machine.tombstone ?? generation,
    })),
  }));
  return { ...placement, generation, installation: undefined, fleets };
}
