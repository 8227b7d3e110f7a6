import { networkInterfaces } from 'node:os';

/** Where clients reach the gateway. For a wildcard bind, that is the host's first IPv4 address. */
export function bmcAddressOf({ bind, bmcAddress }: { bind: string; bmcAddress?: string }): string {
  if (bmcAddress !== undefined) return bmcAddress;
  if (bind !== '0.0.0.0' && bind !== '::') return bind;
  const addresses = Object.values(networkInterfaces()).flatMap((list) => list ?? []);
  const outward = addresses.find(({ family, internal }) => family === 'IPv4' && !internal);
  return outward?.address ?? '127.0.0.1';
}
