import { type Placement, subnetOf } from '@softmetal/contracts';
import { Fault } from '../converge/fault';
import type { Ledger, PlacedAddress } from '../placement/ledger';
import { addAddress, ip, type Links, readLinks } from './iproute';

/** Where each live machine's BMC has an address of its own, by UUID. The gateway listens there. */
export function bmcAddressesOf({ fleets }: Placement): Map<string, PlacedAddress> {
  const wanted = new Map<string, PlacedAddress>();
  for (const { networks, bmcNetwork, machines } of fleets) {
    const { bridge, subnet } = networks.find(({ name }) => name === bmcNetwork) ?? {};
    if (bridge === undefined || subnet === undefined) continue;
    for (const { uuid, bmcAddress, tombstone } of machines) {
      if (bmcAddress === undefined || tombstone !== undefined) continue;
      wanted.set(uuid, { bridge, address: `${bmcAddress}/${subnetOf(subnet).prefixLength}` });
    }
  }
  return wanted;
}

export async function ensureBmcAddress(
  uuid: string,
  wanted: PlacedAddress,
  { ledger, links, defined }: { ledger: Ledger; links: Links; defined: boolean },
): Promise<void> {
  // A machine is defined only once it has its address.
  const isOurs = defined || ledger.addresses.has(uuid);
  const { bridge, address } = wanted;
  const there = links
    .get(bridge)
    ?.addresses.find((each) => each.split('/')[0] === address.split('/')[0]);
  if (there !== undefined && !isOurs) {
    throw new Fault('AddressInUse', `${bridge} already has ${there}, which is meant for its BMC`);
  }
  // On disk first: an address has no mark, so only the ledger knows that it is ours to remove.
  ledger.addresses.set(uuid, wanted);
  await ledger.save();
  if (there === undefined) await addAddress(bridge, address);
}

/** Removing a subnet's first address removes its others too. The same pass puts those back. */
export async function removeBmcAddress(uuid: string, ledger: Ledger): Promise<void> {
  const placed = ledger.addresses.get(uuid);
  if (placed && (await readLinks()).get(placed.bridge)?.addresses.includes(placed.address)) {
    await ip('address', 'delete', placed.address, 'dev', placed.bridge);
  }
  ledger.addresses.delete(uuid);
}
