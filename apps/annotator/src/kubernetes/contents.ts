import * as z from 'zod';
import { type FleetRef, keyOf } from '@softmetal/contracts';
import { LABELS } from '@softmetal/metal3';
import { type Api, unlessAbsent } from './api';
import { Collection } from './collection';
import { mergePatch } from './merge-patch';
import { Metadata, pathOf, Strings } from './objects';

/** Without annotations, where kubectl keeps a copy of the data. */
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

/** An object of that name is there already, and is not ours to change. */
export class NameTaken extends Error {}

/**
 * The Secrets or the ConfigMaps. Only their metadata is watched: the data is fetched, and held in
 * memory, just for those that a fleet names or owns.
 */
export class Contents extends Collection<Entry> {
  /** Undefined for one that was asked for and is not there. */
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

  onRelevantChange(wake: () => void): void {
    this.onChange((before, after) => {
      const object = after ?? before;
      if (!object || this.held.has(keyOf(object.metadata))) wake();
    });
  }

  /** Only the server is believed when it comes to absence: the object may be a moment old. */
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

  /** Leaves alone what others add, such as Metal3's label and finalizer. */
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
