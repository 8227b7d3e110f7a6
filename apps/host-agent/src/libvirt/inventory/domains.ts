import { Injectable } from '@nestjs/common';
import type { MachineMark } from '@softmetal/contracts';
import { Keyring } from '@softmetal/credentials';
import {
  ErrorCode,
  isLibvirtError,
  Libvirt,
  parseXml,
  readDomain,
  readMachineMark,
  type DomainFacts,
  type DomainRef,
} from '@softmetal/libvirt';
import { digest } from '../ledger';

/** One of a domain's two documents: its definition, or what its guest runs with. */
export interface DomainDocument extends DomainFacts {
  /** A digest of the XML as libvirt prints it. Any edit changes it. */
  digest: string;
  /** Another cluster's mark counts as none, once the host knows its own cluster. */
  mark: MachineMark | undefined;
  /** Whether all its vCPUs share one set of CPUs. */
  floats: boolean;
  /** libvirt's number for a running guest. */
  id: string | undefined;
}

export interface Domain {
  ref: DomainRef;
  persistent: boolean;
  definition: DomainDocument;
  /** Undefined while it is off. */
  running: DomainDocument | undefined;
}

export const documentsOf = ({ definition, running }: Domain): DomainDocument[] =>
  running ? [definition, running] : [definition];

interface Entry {
  document: DomainDocument;
  fresh: boolean;
}

/** Every domain of the host. A document is fetched only if it may have changed, and parsed if it has. */
@Injectable()
export class DomainCache {
  private readonly entries = {
    definition: new Map<string, Entry>(),
    running: new Map<string, Entry>(),
  };
  /** Counts invalidations, so that a document which is invalidated during its fetch stays stale. */
  private invalidations = 0;
  private cluster = '';

  constructor(
    private readonly libvirt: Libvirt,
    private readonly keyring: Keyring,
  ) {
    libvirt.on('domainLifecycle', ({ domain }) => this.invalidate(domain.uuid));
  }

  invalidate(uuid: string): void {
    this.invalidations++;
    for (const entries of Object.values(this.entries)) {
      const entry = entries.get(uuid);
      if (entry) entry.fresh = false;
    }
  }

  /**
   * This catches changes that have no event, and events that were sent while we were disconnected.
   */
  invalidateAll(): void {
    for (const uuid of this.entries.definition.keys()) this.invalidate(uuid);
  }

  /** The keys are machines' UUIDs. */
  async read(): Promise<Map<string, Domain>> {
    if (this.cluster !== this.keyring.clusterId) {
      this.cluster = this.keyring.clusterId;
      for (const entries of Object.values(this.entries)) entries.clear();
    }
    const uuids = (refs: DomainRef[]): Set<string> => new Set(refs.map(({ uuid }) => uuid));
    const [all, active, persistent] = await Promise.all([
      this.libvirt.domains.list(),
      this.libvirt.domains.list({ active: true }).then(uuids),
      this.libvirt.domains.list({ persistent: true }).then(uuids),
    ]);
    const domains = new Map<string, Domain>();
    for (const ref of all) {
      try {
        domains.set(ref.uuid, {
          ref,
          persistent: persistent.has(ref.uuid),
          definition: await this.describe(ref, 'definition'),
          running: active.has(ref.uuid) ? await this.describe(ref, 'running') : undefined,
        });
      } catch (error) {
        if (!isLibvirtError(error, ErrorCode.noDomain)) throw error;
      }
    }
    for (const [kind, inUse] of [
      ['definition', domains],
      ['running', active],
    ] as const) {
      for (const uuid of this.entries[kind].keys())
        if (!inUse.has(uuid)) this.entries[kind].delete(uuid);
    }
    return domains;
  }

  async describe(ref: DomainRef, kind: 'definition' | 'running'): Promise<DomainDocument> {
    const known = this.entries[kind].get(ref.uuid);
    if (known?.fresh) return known.document;
    const invalidations = this.invalidations;
    const xml = await this.libvirt.domains.getXml(ref, { inactive: kind === 'definition' });
    const document = known?.document.digest === digest(xml) ? known.document : this.parse(xml);
    this.entries[kind].set(ref.uuid, { document, fresh: invalidations === this.invalidations });
    return document;
  }

  private parse(xml: string): DomainDocument {
    const root = parseXml(xml);
    const mark = readMachineMark(root);
    return {
      ...readDomain(root),
      digest: digest(xml),
      mark: [mark?.cluster, ''].includes(this.cluster) ? mark : undefined,
      id: root.attribute('id'),
      floats: root.child('vcpu')?.attribute('cpuset') !== undefined,
    };
  }
}
