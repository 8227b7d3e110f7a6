import type { Client } from '@softmetal/client';
import type { BmcScheme } from '@softmetal/contracts';
import { machineObjects } from '@softmetal/manifests';
import type { FleetSource } from '@softmetal/metal3';
import { bareMetalHostObjects } from './bare-metal-hosts';
import { type Inventory, type LeaveOut, loginsOf, readyMachines } from './inventory';
import { ironicNode, type IronicOptions } from './ironic';
import { vnodesOf } from './vnodes';

export interface ExportInput {
  client: Client;
  inventory: Inventory;
  leaveOut: LeaveOut;
}

const listOf = (items: object[]): object => ({ apiVersion: 'v1', kind: 'List', items });

export const FORMATS = {
  vnodes: ({ inventory, leaveOut }: ExportInput) =>
    vnodesOf(readyMachines(inventory, leaveOut), leaveOut),

  baremetalhosts: async (
    { client, inventory, leaveOut }: ExportInput,
    { files, bmcScheme }: { files: FleetSource[]; bmcScheme?: BmcScheme },
  ) => {
    const machines = readyMachines(inventory, leaveOut);
    const logins = await loginsOf(client, machines);
    return listOf(
      bareMetalHostObjects({ ...inventory, machines, logins, files, bmcScheme }, leaveOut),
    );
  },

  ironic: async ({ client, inventory, leaveOut }: ExportInput, options: IronicOptions) => {
    const nodes = [];
    for (const machine of readyMachines(inventory, leaveOut)) {
      const { namespace, name } = machine;
      const login = await client.call('machine.credentials', { namespace, name });
      nodes.push(ironicNode(machine, login, options));
    }
    return { nodes };
  },

  machines: ({ inventory: { fleets, machines, hosts } }: ExportInput) =>
    listOf(machineObjects(fleets, machines, hosts)),
};
