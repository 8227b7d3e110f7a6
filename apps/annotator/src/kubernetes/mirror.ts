import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import * as z from 'zod';
import { type FleetRef, keyOf } from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import { type Api, ApiError, ApiStatus, hasStatus, unlessAbsent } from './api';
import { type Kind, pathOf, type Stored } from './objects';

const PAGE_SIZE = 500;
/** The server ends each watch after this, so one that is silent for longer is dead. */
const WATCH_S = 300;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5_000;

const Versioned = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
});
const Page = Versioned.extend({ items: z.array(z.unknown()).nullable() });
const WatchEvent = z.object({ type: z.string(), object: z.unknown() });

const versionsOf = (objects: Map<string, Stored>): string =>
  [...objects.values()]
    .map(({ metadata }) => metadata.resourceVersion)
    .sort()
    .join();

export interface MirrorOptions<T> extends Kind {
  /** Keeps the fields that are needed. */
  schema: z.ZodType<T>;
  /** Only objects that have this label. */
  label?: string;
  /** Asks the server for nothing but each object's metadata. */
  metadataOnly?: boolean;
}

/** All objects of one kind, kept by list and watch. It may lag, so writes carry a version. */
export class Mirror<T extends Stored> {
  /** False while the kind's CRD is missing. */
  installed = false;
  /** Why the objects may be out of date. */
  outage: string | undefined;

  private readonly logger = new Logger('kubernetes');
  private readonly listeners: ((before?: T, after?: T) => void)[] = [];
  private objects = new Map<string, T>();
  /** Where the next watch starts. Undefined when a list has to come first. */
  private version: string | undefined;
  private following = new AbortController();

  constructor(
    private readonly api: Api,
    private readonly options: MirrorOptions<T>,
  ) {
    this.outage = `${options.plural} have not been listed yet`;
  }

  get(ref: FleetRef): T | undefined {
    return this.objects.get(keyOf(ref));
  }

  all(): T[] {
    return [...this.objects.values()];
  }

  /** With neither object: the mirror as a whole has been replaced. */
  onChange(listener: (before?: T, after?: T) => void): void {
    this.listeners.push(listener);
  }

  start(): void {
    this.refresh().catch(() => undefined);
  }

  stop(): void {
    this.following.abort();
  }

  /** Resolves once the mirror holds every change made before the call. For what cannot be undone. */
  refresh(): Promise<void> {
    this.stop();
    const { signal } = (this.following = new AbortController());
    this.version = undefined;
    const listing = this.list(signal);
    void listing
      .catch((error: unknown) => this.fail(error, signal))
      .then(() => this.follow(signal));
    return listing;
  }

  /** Takes in the answer to a write of ours, so that the next pass does not repeat the write. */
  remember(answer: unknown, replacing: T | undefined): T {
    const object = this.options.schema.parse(answer);
    // Otherwise the watch has already brought this version, or a later one.
    if (this.get(object.metadata) === replacing) this.objects.set(keyOf(object.metadata), object);
    return object;
  }

  private async follow(signal: AbortSignal): Promise<void> {
    let delayMs = FIRST_RETRY_MS;
    while (!signal.aborted) {
      try {
        if (this.version === undefined) await this.list(signal);
        if (this.installed) await this.watch(signal, () => (delayMs = FIRST_RETRY_MS));
      } catch (error) {
        this.fail(error, signal);
      }
      await sleep(delayMs, undefined, { signal }).catch(() => undefined);
      delayMs = Math.min(2 * delayMs, LAST_RETRY_MS);
    }
  }

  private fail(error: unknown, signal: AbortSignal): void {
    if (signal.aborted) return;
    // 410: the server has forgotten our version. 504: it has not reached it. 404: the CRD is gone.
    if (hasStatus(error, 404, 410, 504)) this.version = undefined;
    const outage = `cannot watch ${this.options.plural}: ${messageOf(error)}`;
    if (outage !== this.outage && !hasStatus(error, 404, 410)) this.logger.warn(outage);
    this.outage = outage;
  }

  private async list(signal: AbortSignal): Promise<void> {
    const objects = new Map<string, T>();
    let page: z.infer<typeof Page> | undefined;
    do {
      const query = { limit: String(PAGE_SIZE), continue: page?.metadata.continue };
      const request = { ...this.request('PartialObjectMetadataList', query), signal };
      page = Page.optional().parse(await unlessAbsent(this.api.send(request)));
      for (const item of page?.items ?? []) {
        const object = this.options.schema.parse(item);
        objects.set(keyOf(object.metadata), object);
      }
    } while (page?.metadata.continue);
    signal.throwIfAborted();

    const isNews =
      this.outage !== undefined ||
      this.installed !== (page !== undefined) ||
      versionsOf(this.objects) !== versionsOf(objects);
    this.objects = objects;
    this.version = page?.metadata.resourceVersion;
    this.installed = page !== undefined;
    this.outage = undefined;
    if (isNews) this.announce();
  }

  /** Resolves when the server ends the watch. */
  private async watch(signal: AbortSignal, onProgress: () => void): Promise<void> {
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.version,
      timeoutSeconds: String(WATCH_S),
    };
    const request = { ...this.request('PartialObjectMetadata', query), signal };
    const input = await this.api.open(request, (WATCH_S + 15) * 1000);
    try {
      if (this.outage !== undefined) {
        this.outage = undefined;
        this.announce();
      }
      for await (const line of createInterface({ input })) {
        signal.throwIfAborted();
        this.take(WatchEvent.parse(JSON.parse(line)));
        onProgress();
      }
    } finally {
      input.destroy();
    }
  }

  private take({ type, object }: z.infer<typeof WatchEvent>): void {
    if (type === 'ERROR') {
      const { code, message } = ApiStatus.parse(object);
      throw new ApiError(code, message);
    }
    if (type !== 'BOOKMARK') {
      const seen = this.options.schema.parse(object);
      const before = this.get(seen.metadata);
      if (type === 'DELETED') {
        this.objects.delete(keyOf(seen.metadata));
        this.announce(seen);
      } else {
        this.objects.set(keyOf(seen.metadata), seen);
        this.announce(before, seen);
      }
    }
    this.version = Versioned.parse(object).metadata.resourceVersion;
  }

  private announce(before?: T, after?: T): void {
    for (const listener of this.listeners) listener(before, after);
  }

  private request(metadataKind: string, query: Record<string, string | undefined>) {
    const { label, metadataOnly } = this.options;
    return {
      path: pathOf(this.options),
      query: { ...query, labelSelector: label },
      accept: metadataOnly ? `application/json;as=${metadataKind};g=meta.k8s.io;v=v1` : undefined,
    };
  }
}
