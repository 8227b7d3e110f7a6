import type { Vendor } from '@softmetal/quirks';
import type { BmcKey } from './bmc/account';
import type { BmcPolicy } from './bmc/context';
import type { BmcStore } from './bmc/state';
import type { Enrol } from './machines/enrolment';
import type { MachineSource } from './machines/source';
import type { MediaSettings } from './media/settings';
import type { Certificates } from './ports/certificates';
import type { HostPolicy } from './redfish/access/sessions';

/** All that differs between a fleet's gateway, a standalone one and a simulator's. */
export interface Mode {
  key: BmcKey;
  /** The state of each BMC is stored under this folder. */
  folder: string;
  enrol: Enrol;
  ports: PortSettings;
  /** The default is libvirt's machines, with a file for each BMC. */
  source?: MachineSource;
  store?: BmcStore;
  hostPolicy?: HostPolicy;
  bmcPolicy?: BmcPolicy;
  /** The vendor of every machine, if they all have the same. */
  hostVendor?: Vendor;
}

export interface PortSettings {
  bind: string;
  /** Zero turns the port off. */
  redfishPort: number;
  /** Zero turns the port off. */
  redfishHttpPort: number;
  certificates: Certificates;
}

/** The gateway's flags and its mode. This is a class so that providers can inject it. */
export abstract class Settings {
  abstract mode: Mode;
  abstract standalone: boolean;
  abstract libvirtUri: string;
  abstract ipmiV15: boolean;
  abstract media: MediaSettings;
}
