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

export interface Domain {
  ref: DomainRef;
  /** Of the definition, which is not always what runs. */
  facts: DomainFacts;
  /** Only a mark of this cluster. */
  mark: MachineMark | undefined;
  active: boolean;
  persistent: boolean;
}

/** Every domain of the host. A definition is read again only after it may have changed. */
export class DomainCache {
  private readonly definitions = new Map<string, Promise<Pick<Domain, 'facts' | 'mark'>>>();

  constructor(
    private readonly libvirt: Libvirt,
    private readonly cluster: string,
  ) {
    libvirt.on('domainLifecycle', ({ domain, type }) => {
      if (type === 'defined' || type === 'undefined') this.forget(domain.uuid);
    });
  }

  forget(uuid: string): void {
    this.definitions.delete(uuid);
  }

  /** For changes that libvirt announces with no event, or announced while we were away. */
  forgetAll(): void {
    this.definitions.clear();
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
        const state = { active: active.has(ref.uuid), persistent: persistent.has(ref.uuid) };
        domains.set(ref.uuid, { ref, ...state, ...(await this.definitionOf(ref)) });
      } catch (error) {
        this.forget(ref.uuid);
        if (!isLibvirtError(error, ErrorCode.noDomain)) throw error;
      }
    }
    return domains;
  }

  private definitionOf(ref: DomainRef): Promise<Pick<Domain, 'facts' | 'mark'>> {
    // The promise is what is kept, so that an event during the read still drops it.
    const definition =
      this.definitions.get(ref.uuid) ??
      this.libvirt.domains.getXml(ref, { inactive: true }).then((xml) => {
        const root = parseXml(xml);
        const mark = readMachineMark(root);
        return { facts: readDomain(root), mark: mark?.cluster === this.cluster ? mark : undefined };
      });
    this.definitions.set(ref.uuid, definition);
    return definition;
  }
}
