import type { ClusterKey, Login } from '@softmetal/credentials';
import { parseXml, readMachineMark } from '@softmetal/libvirt';
import type { Machine } from '../bmc';
import { readMachine } from './hardware';
import type { Endpoints } from './registry';

/** On what terms a domain gets a BMC. */
export interface Enrolment {
  machine: Machine;
  login: Login | undefined;
  endpoints: Endpoints;
}

/** Decides from a domain's definition whether the gateway serves it. */
export type Enrol = (domainXml: string) => Enrolment | undefined;

const IPMI_PORT = 623;
const HTTPS_PORT = 443;

function endpointsOf({ address, port }: { address?: string; port: number }): Endpoints {
  if (address === undefined) return { ipmi: { port }, redfish: { port } };
  return { ipmi: { address, port: IPMI_PORT }, redfish: { address, port: HTTPS_PORT } };
}

/** Serves the domains that this cluster's agent has marked. */
export function enrolByMark(key: ClusterKey): Enrol {
  return (domainXml) => {
    const domain = parseXml(domainXml);
    const mark = readMachineMark(domain);
    if (mark?.cluster !== key.id) return undefined;
    const machine = readMachine(domain);
    return {
      machine,
      login: key.loginFor(machine.uuid, mark.bmc),
      endpoints: endpointsOf(mark.bmc),
    };
  };
}
