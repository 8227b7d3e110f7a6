import type { ClusterKey, Login } from '@softmetal/credentials';
import { parseXml, readDomain, readMachineMark } from '@softmetal/libvirt';
import type { Machine } from '../bmc';
import { bootDevicesOf } from './boot-order';

/** On what terms a domain gets a BMC. */
export interface Enrolment {
  machine: Machine;
  login: Login;
  port: number;
}

/** Decides from a domain's definition whether the gateway serves it. */
export type Enrol = (domainXml: string) => Enrolment | undefined;

/** Serves the domains that this cluster's agent has marked. */
export function enrolByMark(key: ClusterKey): Enrol {
  return (domainXml) => {
    const domain = parseXml(domainXml);
    const mark = readMachineMark(domain);
    if (mark?.cluster !== key.id) return undefined;
    const { uuid, name, firmware, vcpus, memoryMiB } = readDomain(domain);
    return {
      machine: { uuid, name, firmware, vcpus, memoryMiB, bootDevices: bootDevicesOf(domain) },
      login: key.loginFor(uuid, mark.bmc),
      port: mark.bmc.port,
    };
  };
}
