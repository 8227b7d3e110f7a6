import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { type FleetRef, keyOf } from '@softmetal/contracts';
import { LABELS } from '@softmetal/metal3';
import { type Api, Metadata, pathOf, type Stored, Strings, unlessAbsent } from './api';
import { Informer } from './informer';
import { mergePatch } from './merge-patch';

const Labelled = z.object({ metadata: Metadata });

/** Writes to one kind. The cache may lag, so a write fails with 409 if the object has moved on. */
export class Collection<T extends Stored> extends Informer<T> {
  /**
   * Calls `wake` on each change, except to fields that the schema does not keep, such as a Node's
   * heartbeat.
   */
  onKeptChange(wake: () => void): void {
    const kept = (object: T) => ({
      ...object,
      metadata: { ...object.metadata, resourceVersion: '' },
    });
    this.onChange((before, after) => {
      if (!before || !after || !isDeepStrictEqual(kept(before), kept(after))) wake();
    });
  }

  /** Fetches the object of this name, and returns it only if it lacks the label that the informer selects. */
  async unlabelled(ref: FleetRef): Promise<T | undefined> {
    const answer = await unlessAbsent(this.server.send({ path: pathOf(this.kind, ref) }));
    const labels = Labelled.optional().parse(answer)?.metadata.labels;
    const isUnlabelled = labels !== undefined && !Object.hasOwn(labels, this.kind.label ?? '');
    return isUnlabelled ? this.kind.schema.parse(answer) : undefined;
  }

  async create(body: { metadata: { name: string; namespace: string } }): Promise<T> {
    const path = pathOf(this.kind, { namespace: body.metadata.namespace });
    return this.remember(await this.server.send({ method: 'POST', path, body }), undefined);
  }

  async patch(found: T, changes: { metadata?: object }, subresource?: 'status'): Promise<T> {
    const { resourceVersion } = found.metadata;
    const answer = await this.server.send({
      method: 'PATCH',
      path: pathOf(this.kind, found.metadata) + (subresource ? `/${subresource}` : ''),
      body: { ...changes, metadata: { ...changes.metadata, resourceVersion } },
    });
    return this.remember(answer, found);
  }

  async delete({ metadata }: Stored): Promise<void> {
    const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
    await unlessAbsent(
      this.server.send({ method: 'DELETE', path: pathOf(this.kind, metadata), body }),
    );
  }

  /** Caches the answer to a write, so that the next pass does not repeat the write. */
  private remember(answer: unknown, replacing: T | undefined): T {
    const object = this.kind.schema.parse(answer);
    // Otherwise the watch has already brought this version, or a later one.
    if (this.get(object.metadata) === replacing) this.objects.set(keyOf(object.metadata), object);
    return object;
  }
}

/** The metadata without annotations, where kubectl keeps a copy of the data. */
const Entry = z.object({
  metadata: Metadata.pick({ name: true, namespace: true, resourceVersion: true, labels: true }),
});
export type Entry = z.infer<typeof Entry>;

const Content = Entry.extend({ data: Strings.default({}) });
export type Content = z.infer<typeof Content>;

interface Wanted {
  metadata: FleetRef & { labels: Strings };
  data: Strings;
}

/** An object of the wanted name already exists, and is not ours to change. */
export class NameTaken extends Error {}

/**
 * The Secrets or the ConfigMaps. Only their metadata is watched: the data is fetched, and held in
 * memory, just for those that a fleet names or owns.
 */
export class DataCollection extends Collection<Entry> {
  /** The cached data. The value is undefined for an object that was asked for and does not exist. */
  private readonly held = new Map<string, Content | undefined>();

  constructor(
    api: Api,
    private readonly name: 'Secret' | 'ConfigMap',
  ) {
    const plural = `${name.toLowerCase()}s`;
    super(api, { apiVersion: 'v1', plural, schema: Entry, metadataOnly: true });
    this.onChange((before, after) => {
      if (before && !after && this.held.has(keyOf(before.metadata))) {
        this.held.set(keyOf(before.metadata), undefined);
      }
    });
  }

  /** Calls `wake` when an object that has been read changes, and after an outage. */
  onRelevantChange(wake: () => void): void {
    this.onChange((before, after) => {
      const object = after ?? before;
      if (!object || this.held.has(keyOf(object.metadata))) wake();
    });
  }

  /**
   * If the cache lacks the object, this asks the server, because the object may have been created a
   * moment ago.
   */
  async read(ref: FleetRef): Promise<Content | undefined> {
    const held = this.held.get(keyOf(ref));
    if (held && held.metadata.resourceVersion === this.get(ref)?.metadata.resourceVersion) {
      return held;
    }
    this.held.set(keyOf(ref), undefined);
    const answer = await unlessAbsent(this.server.send({ path: pathOf(this.kind, ref) }));
    const content = Content.optional().parse(answer);
    this.held.set(keyOf(ref), content);
    return content;
  }

  /**
   * Creates or updates the object. It keeps what others have added, such as Metal3's label and
   * finalizer.
   */
  async ensure(wanted: Wanted): Promise<void> {
    const found = await this.read(wanted.metadata);
    if (!found) {
      await this.create(wanted);
      return;
    }
    const { labels } = wanted.metadata;
    if ([LABELS.fleet, LABELS.machine].some((key) => found.metadata.labels[key] !== labels[key])) {
      throw new NameTaken(
        `the ${this.name} ${keyOf(found.metadata)} is not this fleet's; remove it`,
      );
    }
    const changes = mergePatch(found, { metadata: { labels }, data: wanted.data });
    if (changes) await this.patch(found, changes);
  }

  override async delete(entry: Entry): Promise<void> {
    await super.delete(entry);
    this.held.delete(keyOf(entry.metadata));
  }
}
