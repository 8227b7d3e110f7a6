import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Logger } from '@nestjs/common';
import * as z from 'zod';
import { format } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { readRecord, writeRecord } from '@softmetal/state-folder';
import { MachineError } from '../converge/errors';
import { digest } from '../ledger';
import { ip, type Links, readLinks } from './iproute';
import { keepLease } from './lease';
import { moveAddressing, readRoutes, Route, sameRoute } from './routes';

export interface Uplink {
  bridge: string;
  nic: string;
  vlan?: number;
  mtu?: number;
  /** Otherwise libvirt makes the bridge. */
  makesBridge: boolean;
}

/** Written before the first change, so that the NIC's addressing outlives a crash at any step. */
const Entry = z.object({
  bridge: z.string(),
  nic: z.string(),
  vlan: z.int().optional(),
  makesBridge: z.boolean(),
  /** The NIC as it was found. */
  up: z.boolean(),
  mtu: z.int(),
  addresses: z.array(z.string()),
  routes: z.array(Route),
  /** The addresses that the NIC had from DHCP. */
  leased: z.array(z.string()).default([]),
  /** The MAC that libvirt gave its bridge, by which a leaked bridge is known to be ours. */
  bridgeMac: z.string().optional(),
  finished: z.boolean(),
});
type Entry = z.infer<typeof Entry>;

const UplinksFile = z.object({ format, uplinks: z.array(Entry) });

/** Returns the bridge's port, which is the NIC or a VLAN interface on it. */
const portOf = ({ nic, vlan }: Pick<Uplink, 'nic' | 'vlan'>): string =>
  vlan === undefined ? nic : `sm${digest(nic).slice(0, 6)}.${vlan}`;

/** Puts NICs in bridges, and takes them out again. Nothing is made persistent: each boot repeats it. */
export class Uplinks {
  private readonly logger = new Logger('uplinks');
  /** The leases that are being renewed, by address. */
  private readonly renewals = new Map<string, AbortController>();

  private constructor(
    private readonly path: string,
    private entries: Entry[],
    private readonly netSysctlDir: string,
  ) {}

  static async open(folder: string, netSysctlDir: string): Promise<Uplinks> {
    const path = join(folder, 'uplinks.json');
    return new Uplinks(path, (await readRecord(path, UplinksFile))?.uplinks ?? [], netSysctlDir);
  }

  async ensure(uplink: Uplink): Promise<void> {
    const links = await readLinks();
    const known = this.entries.find(({ bridge }) => bridge === uplink.bridge);
    this.renewLeases(links);
    if (!needsWork(uplink, known, links)) return;

    const entry = await entryFor(uplink, known, links);
    await this.record(entry.bridge, entry);
    try {
      await attach(entry, uplink.mtu, links, this.netSysctlDir);
    } catch (error) {
      // A bridge that worked before is not undone, because it has guests on it and is no worse off.
      if (!known?.finished || !links.has(entry.bridge)) await this.undo(entry);
      else await this.record(entry.bridge, known);
      throw new MachineError(
        'UplinkFailed',
        `cannot put ${entry.nic} in ${entry.bridge}: ${messageOf(error)}`,
      );
    }
    await this.record(entry.bridge, { ...entry, finished: true });
    this.logger.log(`put ${entry.nic} in ${entry.bridge}`);
    this.renewLeases(await readLinks());
  }

  /** Gives each NIC back what it had, unless its bridge is still needed. */
  async removeUnused(isNeeded: (bridge: string) => boolean): Promise<void> {
    for (const entry of this.entries.filter(({ bridge }) => !isNeeded(bridge))) {
      await this.undo(entry);
      this.logger.log(`took ${entry.nic} out of ${entry.bridge}`);
      this.renewLeases(await readLinks());
    }
  }

  /** Keeps up the leases of the addresses that are on our bridges now, and no others. */
  private renewLeases(links: Links): void {
    const leases = this.entries.flatMap(({ bridge, leased }) => {
      const { addresses = [], mac = '' } = links.get(bridge) ?? {};
      const isThere = (address: string) => addresses.some((each) => each.startsWith(`${address}/`));
      return leased.filter(isThere).map((address) => ({ address, mac }));
    });
    for (const [address, renewal] of this.renewals) {
      if (leases.some((lease) => lease.address === address)) continue;
      renewal.abort();
      this.renewals.delete(address);
    }
    for (const lease of leases.filter(({ address }) => !this.renewals.has(address))) {
      const renewal = new AbortController();
      this.renewals.set(lease.address, renewal);
      void keepLease(lease, renewal.signal);
    }
  }

  private async undo(recorded: Entry): Promise<void> {
    const { bridge, nic } = recorded;
    const links = await readLinks();
    const found = links.get(nic);
    // The operator may have renumbered the bridge since. libvirt's bridge also has addresses that
    // are not the NIC's.
    const current =
      recorded.finished && recorded.makesBridge && found?.master === bridge && links.get(bridge);
    const entry = current
      ? { ...recorded, addresses: current.addresses, routes: await readRoutes(bridge) }
      : recorded;
    // After a reboot the NIC has its own configuration again, which may be newer than our record.
    if (found && (!entry.finished || found.master === bridge || found.addresses.length === 0)) {
      await this.record(bridge, { ...entry, finished: false });
      if (entry.vlan === undefined) {
        if (found.master === bridge) await ip('link', 'set', 'dev', nic, 'nomaster');
        await ip('link', 'set', 'dev', nic, 'mtu', entry.mtu, entry.up ? 'up' : 'down');
        await moveAddressing(entry, { from: bridge, to: nic });
      }
    }
    const port = portOf(entry);
    if (port !== nic && links.has(port)) await ip('link', 'delete', 'dev', port);
    if (entry.makesBridge && links.has(bridge)) await ip('link', 'delete', 'dev', bridge);
    else if (entry.bridgeMac !== undefined && found && links.get(bridge)?.mac === found.mac)
      await ip('link', 'set', 'dev', bridge, 'address', entry.bridgeMac);
    await this.record(bridge, undefined);
  }

  private async record(bridge: string, entry: Entry | undefined): Promise<void> {
    const uplinks = [
      ...this.entries.filter((other) => other.bridge !== bridge),
      ...(entry ? [entry] : []),
    ];
    await writeRecord(this.path, { format: 1, uplinks });
    this.entries = uplinks;
  }
}

/** Throws if the work would take a NIC or a bridge that is not ours. */
function needsWork(uplink: Uplink, known: Entry | undefined, links: Links): boolean {
  const { bridge, nic, vlan, mtu } = uplink;
  const refuse = (cause: string): never => {
    throw new MachineError('UplinkFailed', `cannot put ${nic} in ${bridge}: ${cause}`);
  };
  if (!links.has(nic)) refuse(`the host has no interface ${nic}`);
  if (known && portOf(known) !== portOf(uplink)) refuse(`that bridge has the uplink ${known.nic}`);
  const port = links.get(portOf(uplink));
  if (port?.master !== undefined && port.master !== bridge)
    refuse(`it is a port of ${port.master}`);
  if (!known && port?.master === bridge) return false;
  if (!known && uplink.makesBridge && links.has(bridge)) {
    refuse('that bridge is not ours. Add the NIC to it yourself, or choose another name');
  }
  // An address that reaches the NIC late, as DHCP's can after a reboot, is moved too.
  const settled = port?.master === bridge && (vlan !== undefined || port.addresses.length === 0);
  return !(known?.finished && settled && links.get(bridge)?.up && port.mtu === (mtu ?? port.mtu));
}

async function entryFor(uplink: Uplink, known: Entry | undefined, links: Links): Promise<Entry> {
  const { bridge, nic, vlan, makesBridge } = uplink;
  const { up = true, mtu = 1500, addresses = [], leased = [], master } = links.get(nic) ?? {};
  // Untagged traffic stays with the NIC, and so does its addressing.
  const found =
    vlan === undefined
      ? { addresses, leased, routes: await readRoutes(nic) }
      : { addresses: [], leased: [], routes: [] };
  const bridgeMac = makesBridge ? undefined : links.get(bridge)?.mac;
  const entry = { bridge, nic, vlan, makesBridge, up, mtu, ...found, bridgeMac, finished: false };
  const rebooted = known?.finished && master !== bridge && addresses.length > 0;
  if (!known || rebooted) return entry;
  return {
    ...known,
    addresses: [...new Set([...known.addresses, ...found.addresses])],
    leased: [...new Set([...known.leased, ...found.leased])],
    routes: [
      ...known.routes,
      ...found.routes.filter((a) => !known.routes.some((b) => sameRoute(a, b))),
    ],
    finished: false,
  };
}

async function attach(
  entry: Entry,
  mtu: number | undefined,
  links: Links,
  netSysctlDir: string,
): Promise<void> {
  const { bridge, nic, vlan } = entry;
  const port = portOf(entry);
  if (vlan !== undefined && !links.has(port)) {
    await ip('link', 'add', 'link', nic, 'name', port, 'type', 'vlan', 'id', vlan);
  }
  if (!links.has(bridge)) await ip('link', 'add', 'name', bridge, 'type', 'bridge');
  // With the NIC's MAC, neighbours' caches and the DHCP server's lease stay right.
  const mac = links.get(nic)?.mac;
  if (mac !== undefined && vlan === undefined)
    await ip('link', 'set', 'dev', bridge, 'address', mac);
  if (mtu !== undefined) await ip('link', 'set', 'dev', port, 'mtu', mtu);
  for (const link of new Set([nic, port, bridge])) await ip('link', 'set', 'dev', link, 'up');
  await ip('link', 'set', 'dev', port, 'master', bridge);
  // libvirt turns IPv6 off on the bridge of an IPv4 network.
  if (!entry.makesBridge && entry.addresses.some((address) => address.includes(':'))) {
    await writeFile(join(netSysctlDir, 'ipv6/conf', bridge, 'disable_ipv6'), '0');
  }
  if (vlan === undefined) await moveAddressing(entry, { from: nic, to: bridge });
}
