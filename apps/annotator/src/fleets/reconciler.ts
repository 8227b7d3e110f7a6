import { Injectable } from '@nestjs/common';
import { stringify } from 'yaml';
import { Client, only } from '@softmetal/client';
import { type FleetRef, type FleetView, type HostView, RequestError } from '@softmetal/contracts';
import { type LoadedFleet, manifestToSend, references } from '@softmetal/manifests';
import { fleetLabels, LABELS, wantsBareMetalHosts } from '@softmetal/metal3';
import { isRejection } from '../kubernetes/api';
import { Cluster } from '../kubernetes/cluster';
import { NameTaken } from '../kubernetes/collection';
import { BareMetalHostPublisher } from '../metal3/publisher';
import { sendNodeFacts } from '../nodes/fields';
import {
  adopts,
  explainRefusals,
  load,
  type Loaded,
  manifestOf,
  refuseOtherNamespaces,
} from './load';
import { type FleetKind, type FleetResource, Settings } from './resource';
import { failed, type Findings, progressing, type Verdict } from './status';

/** Turns an error that a person must fix into a verdict, and rethrows one that a retry may fix. */
function verdictOfError(error: unknown, loaded?: LoadedFleet): Verdict {
  if (error instanceof NameTaken || isRejection(error)) return failed(error.message);
  if (!(error instanceof RequestError) || !['Invalid', 'Refused'].includes(error.code)) throw error;
  return failed(
    loaded && error.refused ? explainRefusals(loaded, error.refused.refusals) : error.message,
  );
}

/** Takes one step towards what a resource asks for, and returns its findings. */
@Injectable()
export class Reconciler {
  constructor(
    private readonly cluster: Cluster,
    private readonly client: Client,
    private readonly publisher: BareMetalHostPublisher,
    private readonly settings: Settings,
  ) {}

  async converge(
    kind: FleetKind,
    resource: FleetResource,
    hosts: () => Promise<HostView[]>,
  ): Promise<Findings> {
    // 1. Read the spec and apply it. If either fails, the fleet stays as it is.
    let input: Loaded | undefined;
    let obstacle: Verdict | undefined;
    try {
      input = await this.read(kind, resource);
      obstacle = await this.apply(kind, resource, input.loaded);
    } catch (error) {
      obstacle = verdictOfError(error, input?.loaded);
    }
    const findings: Findings = { obstacle, warnings: input?.warnings };
    const view = await this.ownFleet(kind, resource);
    if (!view) return findings;

    // 2. Publish the applied fleet in a ConfigMap.
    const machines = await this.client.listMachines(only(resource.metadata));
    findings.fleet = { ...view.status, ...machines };
    try {
      await this.cluster.configMaps.ensure(configMapOf(kind, view));
      findings.configMapRef = configMapRefOf(kind, resource.metadata);
    } catch (error) {
      findings.warnings = [...(findings.warnings ?? []), verdictOfError(error).message];
    }

    // 3. Publish the BareMetalHosts. They are made from the spec, so only once that is applied.
    if (input && !obstacle) {
      findings.publication = await this.publisher.publish({
        loaded: input.loaded,
        generation: view.status.generation,
        machines: machines.items,
        hosts: await hosts(),
      });
      findings.obstacle = this.publisher.surplus(input.loaded.fleet);
    }
    return { ...findings, bareMetalHosts: this.publisher.count(resource.metadata) };
  }

  /** Takes one step in deleting a resource. It returns undefined once the finalizer may be removed. */
  async remove(kind: FleetKind, { metadata }: FleetResource): Promise<Findings | undefined> {
    const view = await this.client.getFleet(metadata);
    if (view && view.status.owner !== kind.kind) return undefined;
    const hasBegun = view?.status.phase === 'Deleting';
    const obstacle = hasBegun
      ? undefined
      : await this.publisher.withdraw(metadata).catch(verdictOfError);
    if (!obstacle && !view) {
      const configMap = await this.cluster.configMaps.read(configMapRefOf(kind, metadata));
      if (configMap?.metadata.labels[LABELS.fleet]) await this.cluster.configMaps.delete(configMap);
      return undefined;
    }
    if (!obstacle && !hasBegun) {
      const { namespace, name } = metadata;
      await this.client.call('resource.delete', { namespace, name, owner: kind.kind });
    }
    return {
      obstacle: obstacle ?? progressing('the machines are being removed'),
      fleet: view && { ...view.status, ...(await this.client.listMachines(only(metadata))) },
      bareMetalHosts: this.publisher.count(metadata),
    };
  }

  private async ownFleet(
    { kind }: FleetKind,
    { metadata }: FleetResource,
  ): Promise<FleetView | undefined> {
    const view = await this.client.getFleet(metadata);
    return view?.status.owner === kind ? view : undefined;
  }

  private async read(kind: FleetKind, resource: FleetResource): Promise<Loaded> {
    const manifest = manifestOf(kind, resource);
    const named = references(manifest);
    if (!this.settings.allowCrossNamespaceReferences) {
      refuseOtherNamespaces(resource.metadata.namespace, named);
    }
    const stores = { Secret: this.cluster.secrets, ConfigMap: this.cluster.configMaps };
    const referenced = named.map(async (reference) => ({
      ...reference,
      data: (await stores[reference.kind].read(reference))?.data,
    }));
    return load(manifest, await Promise.all(referenced));
  }

  /** Returns the reason why the spec is not applied yet, if it is not. */
  private async apply(
    kind: FleetKind,
    resource: FleetResource,
    loaded: LoadedFleet,
  ): Promise<Verdict | undefined> {
    const request = {
      manifest: manifestToSend(loaded),
      owner: kind.kind,
      adopt: adopts(resource),
      usage: this.publisher.usage(resource.metadata),
    };
    const preview = await this.client.pages('resource.preview', request);
    if (!preview[0]?.differs) return undefined;
    const dropped = new Set(preview.flatMap(({ items }) => items.map(({ uuid }) => uuid)));

    // The BareMetalHost goes first: its deletion deprovisions through the machine's BMC.
    const isTurnedOff = !wantsBareMetalHosts(loaded);
    if (isTurnedOff || dropped.size > 0) {
      const obstacle = await this.publisher.withdraw(
        resource.metadata,
        isTurnedOff ? undefined : dropped,
      );
      if (obstacle) return obstacle;
    }

    // A machine never moves, so it must not be placed by labels that are a moment out of date.
    await this.cluster.nodes.refresh();
    await sendNodeFacts(this.client, this.cluster.nodes.all());
    await this.client.call('resource.apply', request);
    return undefined;
  }
}

const MAX_NAME = 253;

function configMapRefOf({ kind }: FleetKind, { name, namespace }: FleetRef): FleetRef {
  const suffix = `-${kind.toLowerCase()}`;
  return { name: name.slice(0, MAX_NAME - suffix.length).replace(/\.$/, '') + suffix, namespace };
}

/**
 * Returns the ConfigMap that shows the applied fleet. It leaves out the credentials and first-boot
 * documents, which may hold passwords.
 */
function configMapOf(kind: FleetKind, view: FleetView) {
  const { status, spec, ...head } = view;
  const { credentials, ...bmc } = spec.bmc;
  const machineSets = spec.machineSets.map(({ ignition, cloudInit, ...set }) => set);
  return {
    metadata: { ...configMapRefOf(kind, view.metadata), labels: fleetLabels(view.metadata.name) },
    data: { 'fleet.yaml': stringify({ ...head, spec: { ...spec, bmc, machineSets } }) },
  };
}
