import { displayName } from '@softmetal/contracts';
import { bootMacOf } from '@softmetal/metal3';
import type { LeaveOut, ReadyMachine } from './inventory';

export interface Vnodes {
  vbmc_ip?: string;
  vnodes: { mac: string; port: string; vbmc_ip?: string }[];
}

/** The format has one address for all BMCs. Where they have several, each vnode names its own. */
export function vnodesOf(machines: ReadyMachine[], leaveOut: LeaveOut): Vnodes {
  const [address, another] = new Set(machines.flatMap(({ bmc }) => bmc.ipmi?.host ?? []));
  const vnodes = machines.flatMap((machine) => {
    const mac = bootMacOf({ set: machine.spec, machine });
    if (mac === undefined)
      return leaveOut(`${displayName(machine)} has no interface, and so no MAC`);
    if (!machine.bmc.ipmi) return leaveOut(`${displayName(machine)} has no IPMI`);
    const { host, port } = machine.bmc.ipmi;
    return [{ mac, port: String(port), ...(another !== undefined && { vbmc_ip: host }) }];
  });
  return another === undefined ? { vbmc_ip: address, vnodes } : { vnodes };
}
