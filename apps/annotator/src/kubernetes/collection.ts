import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { FleetRef } from '@softmetal/contracts';
import { type Api, unlessAbsent } from './api';
import { Mirror, type MirrorOptions } from './mirror';
import { Metadata, pathOf, type Stored } from './objects';

const Labelled = z.object({ metadata: Metadata });

/** A mirror that can be written through. A write fails with 409 if the object has moved on. */
export class Collection<T extends Stored> extends Mirror<T> {
  constructor(
    protected readonly server: Api,
    protected readonly kind: MirrorOptions<T>,
  ) {
    super(server, kind);
  }

  /** Passes over changes to fields that the schema does not keep, such as a Node's heartbeat. */
  onKeptChange(wake: () => void): void {
    const kept = (object: T) => ({
      ...object,
      metadata: { ...object.metadata, resourceVersion: '' },
    });
    this.onChange((before, after) => {
      if (!before || !after || !isDeepStrictEqual(kept(before), kept(after))) wake();
    });
  }

  /** Whether an object has this name and lacks the label, so that the mirror does not show it. */
  async isTaken(ref: FleetRef): Promise<boolean> {
    const answer = await unlessAbsent(this.server.send({ path: pathOf(this.kind, ref) }));
    const labels = Labelled.optional().parse(answer)?.metadata.labels;
    return labels !== undefined && !Object.hasOwn(labels, this.kind.label ?? '');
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
}
