import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { Client } from '@softmetal/client';
import {
  type Fleet,
  type FleetRef,
  type HostView,
  keyOf,
  type MachineView,
  type Usage,
} from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import type { LoadedFleet } from '@softmetal/manifests';
import {
  explainRefusal,
  fleetLabels,
  LABELS,
  renderBareMetalHosts,
  type Rendered,
  SECRET_SUFFIXES,
  wantsBareMetalHosts,
} from '@softmetal/metal3';
import { Settings } from '../fleets/resource';
import { failed, progressing, type Publication, type Verdict } from '../fleets/status';
import { ApiError, isRejection } from '../kubernetes/api';
import { type BareMetalHost, Cluster } from '../kubernetes/cluster';
import { type Entry, NameTaken } from '../kubernetes/collection';
import { atCreation, belongsTo, changesTo, relabelled } from './fields';
import { explainSurplus, refuseRemoval, usageOf } from './usage';

const CONCURRENT_MACHINES = 8;
const HOST_KIND = { apiVersion: 'metal3.io/v1alpha1', kind: 'BareMetalHost' };

interface AppliedFleet {
  loaded: LoadedFleet;
  /** The fleet's generation in the scheduler, which changes when the credentials do. */
  generation: number;
  machines: MachineView[];
  hosts: HostView[];
}

type Logins = Map<string, Login>;

const machineOf = ({ metadata }: Entry): string | undefined => metadata.labels[LABELS.machine];

function ofFleet<T extends Entry>(objects: T[], { namespace, name }: FleetRef): T[] {
  const label = fleetLabels(name)[LABELS.fleet];
  return objects.filter(
    (object) =>
      object.metadata.namespace === namespace &&
      object.metadata.labels[LABELS.fleet] === label &&
      machineOf(object) !== undefined,
  );
}

/** Gives machines their BareMetalHosts and Secrets, and takes them away again. */
@Injectable()
export class BareMetalHostPublisher {
  private readonly limit = pLimit(CONCURRENT_MACHINES);
  private readonly logins = new Map<string, { generation: number; byMachine: Logins }>();

  constructor(
    private readonly cluster: Cluster,
    private readonly client: Client,
    private readonly settings: Settings,
  ) {}

  count(fleet: FleetRef): number | undefined {
    const { bareMetalHosts } = this.cluster;
    return bareMetalHosts.installed ? ofFleet(bareMetalHosts.all(), fleet).length : undefined;
  }

  /** The cache may lag, so `withdraw` checks again before a host goes. */
  usage(fleet: FleetRef): Usage {
    return usageOf(ofFleet(this.cluster.bareMetalHosts.all(), fleet));
  }

  /** Says why a set has more machines than it asks for, if one has. */
  surplus({ metadata, spec }: Fleet): Verdict | undefined {
    const hosts = ofFleet(this.cluster.bareMetalHosts.all(), metadata);
    const message = explainSurplus(spec.machineSets, hosts);
    return message === undefined ? undefined : failed(message);
  }

  async publish({ loaded, generation, machines, hosts }: AppliedFleet): Promise<Publication> {
    const { bareMetalHosts } = this.cluster;
    const { metadata } = loaded.fleet;
    if (!wantsBareMetalHosts(loaded)) return { off: 'Disabled', problems: [], pending: [] };
    if (!bareMetalHosts.installed) return { off: 'NotInstalled', problems: [], pending: [] };

    // 1. Only Ready machines get a new host, because Metal3 does not recover from a BMC that is
    // silent at registration.
    const found = ofFleet(bareMetalHosts.all(), metadata);
    const published = new Set(
      found.filter((host) => !host.metadata.deletionTimestamp).map(machineOf),
    );
    const staying = machines.filter(({ phase }) => phase !== 'Removing');
    const due = staying.filter(
      ({ uuid, phase, bmc }) => phase === 'Ready' || (published.has(uuid) && bmc),
    );
    const pending = staying
      .filter(({ uuid, phase }) => phase !== 'Ready' && !published.has(uuid))
      .map(({ name }) => `${name} gets its BareMetalHost once it is Ready`);

    // 2. A host without a machine is reported and never deleted, because the scheduler's store may
    // have lost data.
    const known = new Set<string | undefined>(machines.map(({ uuid }) => uuid));
    const problems = found
      .filter((host) => !known.has(machineOf(host)))
      .map(
        (host) =>
          `the BareMetalHost ${host.metadata.name} has no machine; delete it and its Secrets if that is gone for good`,
      );

    // 3. One machine's failure holds up no other.
    const logins = await this.loginsOf(metadata, generation, due);
    const scheme = this.settings.bmcScheme;
    const rendered = renderBareMetalHosts({ loaded, machines: due, hosts, logins, scheme });
    const results = await Promise.allSettled(
      rendered.map((each) => this.limit(() => this.write(each))),
    );
    for (const result of results) {
      if (result.status === 'rejected') throw result.reason;
      problems.push(...(result.value.problems ?? []));
      pending.push(...(result.value.pending ?? []));
    }
    return { problems, pending };
  }

  /**
   * Removes the objects of these machines, or of all. Resolves to undefined once none is left.
   * The Secrets go last, because Metal3 deprovisions with them.
   */
  async withdraw(fleet: FleetRef, uuids?: ReadonlySet<string>): Promise<Verdict | undefined> {
    const { bareMetalHosts, secrets } = this.cluster;
    const toRemove = <T extends Entry>(objects: T[]): T[] =>
      ofFleet(objects, fleet).filter((object) => uuids?.has(machineOf(object) ?? '') ?? true);
    const isSettled = (): boolean => {
      const hosts = toRemove(bareMetalHosts.all());
      const allGoing =
        hosts.length > 0 && hosts.every(({ metadata }) => metadata.deletionTimestamp);
      return allGoing || refuseRemoval(hosts) !== undefined;
    };
    // The cache is good enough for waiting. Deleting hosts, or releasing their machines, needs a
    // fresh list.
    if (!isSettled()) await bareMetalHosts.refresh();

    const hosts = toRemove(bareMetalHosts.all());
    const refusal = refuseRemoval(hosts);
    if (refusal) return failed(refusal);
    for (const host of hosts)
      if (!host.metadata.deletionTimestamp) await bareMetalHosts.delete(host);
    if (hosts[0])
      return progressing(
        `waiting for Metal3 to let go of the BareMetalHost ${hosts[0].metadata.name}`,
      );

    // A host whose labels were edited looks like none at all, and may well be in use.
    const regained = await this.limit.map(toRemove(secrets.all()), (each) => this.regain(each));
    if (regained.includes(true)) return progressing('a BareMetalHost is getting its labels back');

    for (const secret of toRemove(secrets.all())) await secrets.delete(secret);
    this.logins.delete(keyOf(fleet));
    return undefined;
  }

  /** If the host of this credentials Secret exists, puts its labels back and returns true. */
  private async regain(secret: Entry): Promise<boolean> {
    const { bareMetalHosts } = this.cluster;
    const { namespace, name, labels } = secret.metadata;
    if (!bareMetalHosts.installed || !name.endsWith(SECRET_SUFFIXES.credentials)) return false;
    const ref = { namespace, name: name.slice(0, -SECRET_SUFFIXES.credentials.length) };
    const found = bareMetalHosts.get(ref) ?? (await bareMetalHosts.unlabelled(ref));
    if (!found || !belongsTo(found, machineOf(secret) ?? '')) return false;
    await this.update(found, relabelled(found, labels));
    return true;
  }

  private async write(rendered: Rendered): Promise<Partial<Publication>> {
    if ('error' in rendered) return { problems: [rendered.error] };
    const { bareMetalHosts, secrets } = this.cluster;
    const { bareMetalHost: wanted, uuid } = rendered;
    const title = `the BareMetalHost ${wanted.metadata.name}`;
    const taken = { problems: [`${title} exists, and is not this machine's; remove it`] };
    try {
      const found =
        bareMetalHosts.get(wanted.metadata) ?? (await bareMetalHosts.unlabelled(wanted.metadata));
      if (found && !belongsTo(found, uuid)) return taken;
      for (const secret of rendered.secrets) await secrets.ensure(secret);
      // The Secrets are updated even for a host that is being deleted: Metal3 deprovisions with them.
      if (found?.metadata.deletionTimestamp) {
        return { pending: [`${title} is being deleted, and will be made again`] };
      }
      if (found) await this.update(found, changesTo(found, wanted));
      else await bareMetalHosts.create(atCreation(wanted, rendered.online));
      return {};
    } catch (error) {
      if (error instanceof NameTaken) return { problems: [error.message] };
      if (!(error instanceof ApiError) || error.code === 409) throw error;
      // Metal3's webhook validates its resources, and may be down.
      return {
        [isRejection(error) ? 'problems' : 'pending']: [
          `${title}: ${explainRefusal(error.message)}`,
        ],
      };
    }
  }

  /** Events are recorded after the write, which fails on a stale host, so none is recorded twice. */
  private async update(
    found: BareMetalHost,
    { patch, events }: ReturnType<typeof changesTo>,
  ): Promise<void> {
    if (!patch) return;
    await this.cluster.bareMetalHosts.patch(found, patch);
    const { namespace, name, uid } = found.metadata;
    for (const event of events) {
      await this.cluster.recordEvent({ ...HOST_KIND, namespace, name, uid }, event);
    }
  }

  private async loginsOf(
    fleet: FleetRef,
    generation: number,
    machines: MachineView[],
  ): Promise<Logins> {
    const held = this.logins.get(keyOf(fleet));
    const byMachine = held?.generation === generation ? held.byMachine : new Map<string, Login>();
    this.logins.set(keyOf(fleet), { generation, byMachine });
    for (const { uuid, namespace } of machines) {
      if (byMachine.has(uuid)) continue;
      byMachine.set(uuid, await this.client.call('machine.credentials', { namespace, name: uuid }));
    }
    return byMachine;
  }
}
