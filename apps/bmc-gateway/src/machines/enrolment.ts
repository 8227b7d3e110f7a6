import type { BmcProfile } from '@softmetal/contracts';
import type { Keyring, Login } from '@softmetal/credentials';
import type { Machine } from '../bmc/machine';
import { profileOf } from '../bmc/profile';
import type { Endpoints } from './registry';
import type { Definition } from './source';

/** The login and the ports with which a machine is served. */
export interface Enrolment {
  machine: Machine;
  login: Login | undefined;
  endpoints: Endpoints;
}

/** Decides from a domain's definition whether the gateway serves it. */
export type Enrol = (definition: Definition) => Enrolment | undefined;

const IPMI_PORT = 623;
const HTTPS_PORT = 443;

function endpointsOf({ address, port }: { address?: string; port: number }): Endpoints {
  if (address === undefined) return { ipmi: { port }, redfish: { port } };
  return { ipmi: { address, port: IPMI_PORT }, redfish: { address, port: HTTPS_PORT } };
}

/** The machine shows its vendor's identity at once, and its guest from the next start. */
export function withProfile(machine: Machine, wanted: BmcProfile): Machine {
  const profile = profileOf(wanted);
  const { manufacturer, product } = profile.vendor ?? machine;
  return { ...machine, manufacturer, product, profile };
}

/** Serves the domains that this cluster's agent has marked. */
export function enrolByMark(keyring: Keyring): Enrol {
  return ({ machine, mark }) => {
    if (mark?.cluster !== keyring.clusterId) return undefined;
    const secrets = keyring.secretsFor(machine.uuid, mark.bmc);
    if (!secrets) throw new Error('the scheduler has not sent this host its password yet');
    const login = { username: secrets.username, password: secrets.password };
    return {
      machine: mark.profile ? withProfile(machine, mark.profile) : machine,
      login,
      endpoints: endpointsOf(mark.bmc),
    };
  };
}
