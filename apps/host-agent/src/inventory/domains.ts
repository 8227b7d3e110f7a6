import type { MachineMark } from '@softmetal/contracts';
import {
  type DomainFacts,
  type DomainRef,
  ErrorCode,
  isLibvirtError,
  type Libvirt,
  parseXml,
  readDomain,
  readMachineMark,
} from '@softmetal/libvirt';
import { digest } from '../definitions/digest';

/** One of a domain's two documents: its definition, or what its guest runs with. */
export interface Description extends DomainFacts {
  /** Of the XML as libvirt prints it. Any edit changes it. */
  digest: string;
  /** Only a mark of this cluster. */
  mark: MachineMark | undefined;
  /** Whether all its vCPUs share one set of CPUs. */
  floats: boolean;
  /** libvirt's number for a running guest. */
  id: string | undefined;
}

export interface Domain {
  ref: DomainRef;
  persistent: boolean;
  definition: Description;
  /** Undefined while it is off. */
  running: Description | undefined;
}

export const descriptionsOf = ({ definition, running }: Domain): Description[] =>
  running ? [definition, running] : [definition];

interface Entry {
  description: Description;
  fresh: boolean;
}

/** Every domain of the host. A document is fetched only if it may have changed, and parsed if it has. */
export class DomainCache {
  private readonly entries = {
    definition: new Map<string, Entry>(),
    running: new Map<string, Entry>(),
  };
  /** Counts doubts, so that one raised during a fetch outlasts that fetch. */
  private doubts = 0;

  constructor(
    private readonly libvirt: Libvirt,
    private readonly cluster: string,
  ) {
    libvirt.on('domainLifecycle', ({ domain }) => this.doubt(domain.uuid));
  }

  doubt(uuid: string): void {
    this.doubts++;
    for (const entries of Object.values(this.entries)) {
      const entry = entries.get(uuid);
      if (entry) entry.fresh = false;
    }
  }

  /** For changes that libvirt announces with no event, or announced while we were away. */
  doubtAll(): void {
    for (const uuid of this.entries.definition.keys()) this.doubt(uuid);
  }

  /** By UUID. */
  async read(): Promise<Map<string, Domain>> {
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
    for (const [kind, kept] of [
      ['definition', domains],
      ['running', active],
    ] as const) {
      for (const uuid of this.entries[kind].keys())
        if (!kept.has(uuid)) this.entries[kind].delete(uuid);
    }
    return domains;
  }

  async describe(ref: DomainRef, kind: 'definition' | 'running'): Promise<Description> {
    const known = this.entries[kind].get(ref.uuid);
    if (known?.fresh) return known.description;
    const doubts = this.doubts;
    const xml = await this.libvirt.domains.getXml(ref, { inactive: kind === 'definition' });
    const description =
      known?.description.digest === digest(xml) ? known.description : this.parse(xml);
    this.entries[kind].set(ref.uuid, { description, fresh: doubts === this.doubts });
    return description;
  }

  private parse(xml: string): Description {
    const root = parseXml(xml);
    const mark = readMachineMark(root);
    return {
      ...readDomain(root),
      digest: digest(xml),
      mark: mark?.cluster === this.cluster ? mark : undefined,
      id: root.attribute('id'),
      floats: root.child('vcpu')?.attribute('cpuset') !== undefined,
    };
  }
}
