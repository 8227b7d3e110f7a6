export {
  ErrorCode,
  isLibvirtError,
  LibvirtError,
  LibvirtUnavailableError,
  unlessMissing,
} from './errors';
export { Libvirt, type LibvirtEvents, type LibvirtOptions } from './libvirt';
export { isNvme, nvmeOverride, qemuArguments } from './xml/qemu';
export type { DomainEvent, NetworkEvent } from './procedures/events';
export { isAtLeast, type LibvirtVersion } from './procedures/host';
export { dhcpHostElement, type DhcpHost, type DnsHost } from './procedures/networks';
export type { DomainRef, NetworkRef, PoolRef, VolumeRef } from './procedures/references';
export { localSocketsOf, socketsOf } from './rpc/uri';
export { readDomain, type DomainDisk, type DomainFacts, type DomainInterface } from './xml/domain';
export {
  buildXml,
  editXml,
  parseXml,
  type EditableXmlElement,
  type XmlElement,
  type XmlObject,
  type XmlValue,
} from './xml/element';
export {
  diskPoolOf,
  machineMarkElement,
  mediaPoolNameOf,
  networkMarkElement,
  raidDrivesOf,
  raidVolumeName,
  readMachineMark,
  readNetworkMark,
} from './xml/marks';
