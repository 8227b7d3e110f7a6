import * as z from 'zod';
import { domainName, macsOf, mebibytes, RequestError } from '@softmetal/contracts';
import type { Login } from '@softmetal/credentials';
import { bootMacOf, rootDeviceHintsOf } from '@softmetal/metal3';
import type { ReadyMachine } from './inventory';

export const IronicOptions = z.object({
  driver: z.enum(['redfish', 'ipmi', 'idrac']).default('redfish'),
  verifyCa: z.string().optional().describe("Where the conductor has the cluster's CA."),
  resourceClass: z.string().default('baremetal'),
  bootInterface: z.string().optional(),
});
export type IronicOptions = z.infer<typeof IronicOptions>;

function driverInfo(machine: ReadyMachine, login: Login, { driver, verifyCa }: IronicOptions) {
  const { name, bmc, message = '' } = machine;
  if (driver === 'ipmi') {
    if (!bmc.ipmi) throw new RequestError('Unavailable', `${name}: ${message}`);
    return {
      ipmi_address: bmc.ipmi.host,
      ipmi_port: bmc.ipmi.port,
      ipmi_username: login.username,
      ipmi_password: login.password,
    };
  }
  const { origin, pathname } = new URL(bmc.redfish);
  return {
    redfish_address: origin,
    redfish_system_id: pathname,
    redfish_username: login.username,
    redfish_password: login.password,
    redfish_verify_ca: verifyCa ?? false,
  };
}

function rootDevice(machine: ReadyMachine) {
  const hints = rootDeviceHintsOf({ set: machine.spec, machine });
  if (!hints) return undefined;
  const { deviceName, serialNumber, minSizeGigabytes, ...sameInIronic } = hints;
  return {
    ...sameInIronic,
    [deviceName?.startsWith('/dev/disk/by-path/') ? 'by_path' : 'name']: deviceName,
    serial: serialNumber,
    size: minSizeGigabytes ? `>= ${minSizeGigabytes}` : undefined,
  };
}

/** One entry of `nodes` in a file for `baremetal create`. */
export function ironicNode(machine: ReadyMachine, login: Login, options: IronicOptions) {
  const { spec } = machine;
  const bootMac = bootMacOf({ set: spec, machine });
  const diskSize = spec.disks[0]?.size;
  const secureBoot = spec.secureBoot && options.driver !== 'ipmi' ? ',secure_boot:true' : '';
  return {
    name: domainName(machine),
    uuid: machine.uuid,
    driver: options.driver,
    driver_info: driverInfo(machine, login, options),
    boot_interface: options.bootInterface,
    resource_class: options.resourceClass,
    extra: machine.simulated && { simulated: true },
    properties: {
      cpu_arch: 'x86_64',
      cpus: spec.vcpus,
      memory_mb: machine.memoryMiB,
      local_gb: diskSize === undefined ? undefined : Math.floor(mebibytes(diskSize) / 1024),
      capabilities: `boot_mode:${spec.firmware}${secureBoot}`,
      root_device: rootDevice(machine),
    },
    ports: machine.interfaces
      .flatMap(macsOf)
      .map((mac) => ({ address: mac, pxe_enabled: mac === bootMac })),
  };
}
