/** What the hypervisor is told of a simulated machine. It stands where a real one has a domain's XML. */
import { posix } from 'node:path';
import {
  domainName,
  type Image,
  imageKey,
  macsOf,
  mebibytes,
  mtuOf,
  servesDhcp,
} from '@softmetal/contracts';
import type { Definition, Hardware } from '@softmetal/simulator';
import { volumesOf } from '../libvirt/definitions/storage';
import { digest } from '../libvirt/ledger';
import { type Assignment, bootInterfaceOf, networkOf } from '../placement/assignments';

const nameOf = ({ url, volume = '' }: Image): string =>
  posix.basename(URL.parse(url ?? '')?.pathname ?? volume);

function hardwareOf(target: Assignment, imageBytes: ReadonlyMap<string, number>): Hardware {
  const { fleet, machine, shape } = target;
  const bootInterface = bootInterfaceOf(target);
  return {
    vcpus: shape.vcpus,
    threadsPerCore: machine.threadsPerCore ?? 1,
    memoryMiB: mebibytes(shape.memory),
    firmware: shape.firmware,
    secureBoot: shape.secureBoot ?? false,
    boot: shape.boot,
    disks: volumesOf(target, '/').disks.map((disk) => {
      const { target: id, bus, serial, wwn, rotational = true, capacityBytes, image } = disk;
      const bytes = (image && imageBytes.get(imageKey(image))) ?? 0;
      const isRotational = rotational && bus !== 'nvme';
      const content = { bytes: capacityBytes || bytes, image: image && nameOf(image) };
      return { id, bus, serial, wwn, isRotational, ...content };
    }),
    nics: machine.interfaces.flatMap((nic) => {
      const network = networkOf(fleet, nic);
      return macsOf(nic).map((mac, leg) => ({
        name: leg === 0 ? nic.name : `${nic.name}-${leg}`,
        mac,
        ...(leg === 0 && { ip: nic.ip, ipv6: nic.ipv6 }),
        mtu: mtuOf(network),
        isVf: network.mode === 'sriov',
        boots: nic === bootInterface && leg === 0,
        bootFile: servesDhcp(network) ? (network.bootFile ?? network.ipv6?.bootFile) : undefined,
      }));
    }),
  };
}

export function definitionOf(
  target: Assignment,
  imageBytes: ReadonlyMap<string, number>,
  facts: Pick<Definition, 'host' | 'cluster' | 'installation' | 'commissioned' | 'sealedSecrets'>,
): Definition {
  const { fleet, machine, shape } = target;
  const definition = {
    uuid: machine.uuid,
    name: domainName({ namespace: fleet.namespace, name: machine.name }),
    plainName: machine.name,
    username: fleet.credentials.username,
    hardware: hardwareOf(target, imageBytes),
    profile: shape.bmc,
    simulation: shape.simulation,
    snapshots: fleet.snapshots?.map(({ id }) => id),
    ...facts,
  };
  return { ...definition, revision: digest(definition) };
}
