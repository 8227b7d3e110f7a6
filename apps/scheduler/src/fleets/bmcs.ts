import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import type * as z from 'zod';
import { Bus } from '@softmetal/bus';
import {
  type ApiReply,
  type ApiRequest,
  bmcControl,
  type ControlReply,
  type ControlRequest,
  displayName,
  type HostBmcRequest,
  keyOf,
  macsOf,
  RequestError,
  subjects,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { ClusterStore } from '../state/cluster-store';
import type { Snapshot } from '../state/snapshot';
import { page } from '../views/page';
import { find, requireAgent, select, type Selected } from './selection';

const TIMEOUT_MS = 20_000;
/** Shorter than a client's timeout. A download that takes longer continues on the host. */
const INSERT_TIMEOUT_MS = 55_000;

/** Forwards requests about faults, links, settings and traces to the gateways, which store that state. */
@Injectable()
export class Bmcs {
  constructor(
    private readonly store: ClusterStore,
    private readonly bus: Bus,
  ) {}

  async addFault(
    { rule, ...targets }: ApiRequest<'fault.add'>,
    key: string,
  ): Promise<ApiReply<'fault.add'>> {
    const snapshot = await this.store.read();
    const [selected, id] = [select(snapshot, targets), key.slice(0, 8)];
    await this.onEachHost(selected, snapshot, (host, machines) =>
      this.ask(host, 'fault.add', { machines, id, rule }),
    );
    return { id, machines: selected.length };
  }

  async clearFaults(targets: ApiRequest<'fault.clear'>): Promise<ApiReply<'fault.clear'>> {
    const snapshot = await this.store.read();
    const isAll = !targets.machines && !targets.selector;
    // When no machine is named, only the hosts that report a fault are asked.
    const selected = select(snapshot, targets, { mayBeEmpty: isAll }).filter(
      ({ view }) => !isAll || view.faults,
    );
    return {
      cleared: await this.onEachHost(selected, snapshot, (host, machines) =>
        this.ask(host, 'fault.clear', { machines }),
      ),
    };
  }

  async listFaults(request: ApiRequest<'fault.list'>): Promise<ApiReply<'fault.list'>> {
    const faults = select(await this.store.read(), request, { mayBeEmpty: true }).flatMap(
      ({ view }) =>
        (view.faults ?? []).map((fault, index) => ({
          machine: view.name,
          namespace: view.namespace,
          ...fault,
          index,
        })),
    );
    const { items, ...cursor } = page(
      faults,
      ({ machine: name, namespace, index }) => `${keyOf({ namespace, name })} ${index}`,
      request,
    );
    return { items: items.map(({ index, ...fault }) => fault), ...cursor };
  }

  async link({
    interface: name,
    state,
    ...ref
  }: ApiRequest<'machine.link'>): Promise<ApiReply<'machine.link'>> {
    const snapshot = await this.store.read();
    const { machine, view } = find(snapshot, ref);
    requireAgent(view, 'faults', snapshot);
    const nic = machine.interfaces.find(
      (each) => each.name === name || macsOf(each).includes(name.toLowerCase()),
    );
    if (!nic) {
      const names = machine.interfaces.map((each) => each.name).join(', ') || 'none';
      throw new RequestError(
        'NotFound',
        `${displayName(view)} has no interface ${name}; it has ${names}`,
      );
    }
    const { changed } = await this.ask(view.host, 'link', {
      machine: view.uuid,
      mac: nic.mac,
      up: state === 'up',
    });
    return { changed: changed > 0 };
  }

  async settings({
    boot,
    medium,
    ...ref
  }: ApiRequest<'machine.configure'>): Promise<ApiReply<'machine.settings'>> {
    const snapshot = await this.store.read();
    const { view } = find(snapshot, ref);
    requireAgent(view, 'bmc-settings', snapshot);
    const timeoutMs = medium?.url ? INSERT_TIMEOUT_MS : TIMEOUT_MS;
    return this.ask(view.host, 'settings', { machine: view.uuid, boot, medium }, timeoutMs);
  }

  async trace({ after, ...ref }: ApiRequest<'machine.trace'>): Promise<ApiReply<'machine.trace'>> {
    const snapshot = await this.store.read();
    const { view } = find(snapshot, ref);
    requireAgent(view, 'faults', snapshot);
    return this.ask(view.host, 'trace', { machine: view.uuid, after });
  }

  /** Returns the sum of the changes. If one host fails, the others are still asked. */
  private async onEachHost(
    selected: Selected[],
    snapshot: Snapshot,
    ask: (host: string, machines: string[]) => Promise<{ changed: number }>,
  ): Promise<number> {
    const byHost = new Map<string, string[]>();
    for (const { view } of selected) {
      requireAgent(view, 'faults', snapshot);
      byHost.set(view.host, [...(byHost.get(view.host) ?? []), view.uuid]);
    }
    const limit = pLimit(32);
    const results = await Promise.allSettled(
      [...byHost].map(([host, machines]) => limit(ask, host, machines)),
    );
    const failures = results.flatMap((result): unknown[] =>
      result.status === 'rejected' ? [result.reason] : [],
    );
    const [first] = failures;
    if (failures.length === 0)
      return results.reduce(
        (sum, result) => sum + (result.status === 'fulfilled' ? result.value.changed : 0),
        0,
      );
    const done =
      failures.length < results.length
        ? `; it was done on ${results.length - failures.length} of ${results.length} hosts`
        : '';
    throw new RequestError(
      first instanceof RequestError ? first.code : 'Internal',
      messageOf(first) + done,
    );
  }

  private async ask<N extends HostBmcRequest['name']>(
    host: string,
    name: N,
    data: ControlRequest<N>,
    timeoutMs = TIMEOUT_MS,
  ): Promise<ControlReply<N>> {
    const to = {
      subject: subjects.hostBmc(host),
      name,
      who: `the agent of ${host}`,
      timeoutMs,
    };
    const reply: z.ZodType = bmcControl[name].reply;
    try {
      // TypeScript does not carry N through the lookup of the schema.
      return (await this.bus.request(to, { name, data }, reply)) as ControlReply<N>;
    } catch (error) {
      throw error instanceof RequestError
        ? new RequestError(error.code, `${host}: ${error.message}`)
        : error;
    }
  }
}
