import { ErrorCode, unlessMissing } from '../errors';
import { flagsOf, proceduresOf, type Caller } from '../rpc/procedure';
import { array, bool, int, nothing, string, struct, uint, uuid } from '../rpc/xdr';
import { domain, listArgs, xmlWithFlags, type DomainRef } from './references';

const procedure = proceduresOf('qemu');
const withFlags = struct({ domain, flags: uint });
const slow = { slow: true };

const listAll = procedure('ConnectListAllDomains', 273, listArgs, array(domain));
const lookupByUuid = procedure('DomainLookupByUUID', 24, uuid, domain);
const lookupByName = procedure('DomainLookupByName', 23, string, domain);
const getXml = procedure('DomainGetXMLDesc', 14, withFlags, string);
const getState = procedure('DomainGetState', 212, withFlags, int);
const isPersistent = procedure('DomainIsPersistent', 151, domain, bool);
const define = procedure('DomainDefineXMLFlags', 350, xmlWithFlags, domain, slow);
const undefine = procedure('DomainUndefineFlags', 231, withFlags, nothing);
const createXml = procedure('DomainCreateXML', 10, xmlWithFlags, domain, slow);
const resume = procedure('DomainResume', 28, domain, nothing);
const destroy = procedure('DomainDestroy', 12, domain, nothing, slow);
const shutdown = procedure('DomainShutdown', 33, domain, nothing);
const reboot = procedure('DomainReboot', 27, withFlags, nothing);
const reset = procedure('DomainReset', 245, withFlags, nothing);

// The bits and states of libvirt-domain.h.
const LIST_FLAGS = { active: 1, persistent: 4 };
const XML_FLAGS = { secure: 1, inactive: 2 };
const DEFINE_FLAGS = { validate: 1 };
const UNDEFINE_FLAGS = { managedSave: 1, snapshotMetadata: 2, nvram: 4 };
const CREATE_FLAGS = { paused: 1, validate: 16, resetNvram: 32 };
const STATES = [
  'unknown',
  'running',
  'blocked',
  'paused',
  'shutting-down',
  'shut-off',
  'crashed',
  'pm-suspended',
] as const;

export type DomainState = (typeof STATES)[number];

type Options<Flags> = Partial<Record<keyof Flags, boolean>>;

export class Domains {
  constructor(private readonly rpc: Caller) {}

  /** Every domain, or only those that are `active` or `persistent`. */
  list(only: Options<typeof LIST_FLAGS> = {}): Promise<DomainRef[]> {
    return this.rpc.call(listAll, { needResults: true, flags: flagsOf(LIST_FLAGS, only) });
  }

  lookupByUuid(uuid: string): Promise<DomainRef | undefined> {
    return unlessMissing(ErrorCode.noDomain, this.rpc.call(lookupByUuid, uuid));
  }

  lookupByName(name: string): Promise<DomainRef | undefined> {
    return unlessMissing(ErrorCode.noDomain, this.rpc.call(lookupByName, name));
  }

  /** `inactive` gives the definition, not what runs. `secure` includes passwords. */
  getXml(domain: DomainRef, options: Options<typeof XML_FLAGS> = {}): Promise<string> {
    return this.rpc.call(getXml, { domain, flags: flagsOf(XML_FLAGS, options) });
  }

  async getState(domain: DomainRef): Promise<DomainState> {
    return STATES[await this.rpc.call(getState, { domain, flags: 0 })] ?? 'unknown';
  }

  /** False for a guest that runs without a definition. */
  isPersistent(domain: DomainRef): Promise<boolean> {
    return this.rpc.call(isPersistent, domain);
  }

  /** Without `validate`, libvirt silently drops what it does not know. */
  define(xml: string, options: Options<typeof DEFINE_FLAGS> = {}): Promise<DomainRef> {
    return this.rpc.call(define, { xml, flags: flagsOf(DEFINE_FLAGS, options) });
  }

  /** Each option removes that thing too; libvirt refuses to leave one behind. A guest runs on. */
  undefine(domain: DomainRef, options: Options<typeof UNDEFINE_FLAGS> = {}): Promise<void> {
    return this.rpc.call(undefine, { domain, flags: flagsOf(UNDEFINE_FLAGS, options) });
  }

  /**
   * Starts a guest from `xml`. A definition with the same name and UUID stays as it was.
   * `resetNvram` needs libvirt 8.1.
   */
  createXml(xml: string, options: Options<typeof CREATE_FLAGS> = {}): Promise<DomainRef> {
    return this.rpc.call(createXml, { xml, flags: flagsOf(CREATE_FLAGS, options) });
  }

  resume(domain: DomainRef): Promise<void> {
    return this.rpc.call(resume, domain);
  }

  /** Pulls the plug. */
  destroy(domain: DomainRef): Promise<void> {
    return this.rpc.call(destroy, domain);
  }

  /** Presses the power button, which the guest may ignore. */
  shutdown(domain: DomainRef): Promise<void> {
    return this.rpc.call(shutdown, domain);
  }

  /** Presses the power button, and resets the guest if it then shuts down. */
  reboot(domain: DomainRef): Promise<void> {
    return this.rpc.call(reboot, { domain, flags: 0 });
  }

  /** Presses the reset button. QEMU keeps running, and reloads no XML. */
  reset(domain: DomainRef): Promise<void> {
    return this.rpc.call(reset, { domain, flags: 0 });
  }
}
