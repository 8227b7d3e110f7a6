import { type AddressRange, ipOf, subnetContains, subnetOf } from '@softmetal/contracts';
import type { Issue, Path } from '../problem';
import { type DraftNetwork, managed } from './draft';

export function* checkAddresses(network: DraftNetwork, at: Path): Generator<Issue> {
  yield* checkRoutes(network, at);

  const { subnet, gateway, range, dhcpPool } = network;
  if (subnet === undefined) {
    if (
      (!managed(network) || 'libvirtName' in network) &&
      !('subnet' in network) &&
      (range ?? gateway)
    ) {
      const message = `is required with ${range ? 'a range' : 'a gateway'}; add it`;
      yield { path: [...at, 'subnet'], message };
    }
    return;
  }

  const { first, last, family } = subnetOf(subnet);
  if (managed(network) && last - first < 3n) {
    const message = `${subnet} has no room for the host and a machine; use a shorter prefix`;
    yield { path: [...at, 'subnet'], message };
  }
  if (gateway) {
    const path = [...at, 'gateway'];
    yield* checkInside(gateway, subnet, path);
    if (managed(network) && family === 4 && [first, last].includes(ipOf(gateway).value)) {
      const message = `${gateway} is the subnet's own or its broadcast address; pick one between`;
      yield { path, message };
    }
  }
  if (range) yield* checkRange(range, subnet, [...at, 'range']);
  if (dhcpPool) {
    const path = [...at, 'dhcpPool'];
    const issues = [...checkRange(dhcpPool, subnet, path)];
    yield* issues.length > 0 ? issues : checkPool(dhcpPool, range, path);
  }
}

function* checkInside(address: string, subnet: string, path: Path): Generator<Issue> {
  if (subnetContains(subnetOf(subnet), ipOf(address))) return;
  yield { path, message: `${address} is outside the subnet; give an address in ${subnet}` };
}

function* checkRange({ start, end }: AddressRange, subnet: string, at: Path): Generator<Issue> {
  const outside = [
    ...checkInside(start, subnet, [...at, 'start']),
    ...checkInside(end, subnet, [...at, 'end']),
  ];
  yield* outside;
  if (outside.length === 0 && ipOf(end).value < ipOf(start).value) {
    yield { path: [...at, 'end'], message: `${end} comes before the start, ${start}; swap them` };
  }
}

function* checkPool(
  pool: AddressRange & { hostBits: number },
  range: AddressRange | undefined,
  path: Path,
): Generator<Issue> {
  const [start, end] = [ipOf(pool.start).value, ipOf(pool.end).value];
  const [size, block] = [end - start + 1n, 1n << BigInt(pool.hostBits)];
  if (size < block) {
    const message = `the pool has ${size} addresses, and each host takes ${block}; widen it`;
    yield { path, message };
  }
  if (range && ipOf(range.start).value <= end && start <= ipOf(range.end).value) {
    const fixed = `${range.start} to ${range.end}`;
    yield { path, message: `the pool overlaps the machines' own addresses, ${fixed}; move one` };
  }
}

function* checkRoutes({ routes = [] }: DraftNetwork, at: Path): Generator<Issue> {
  for (const [index, { to, via }] of routes.entries()) {
    const { family } = subnetOf(to);
    if (via === undefined || ipOf(via).family === family) continue;
    const message = `${via} cannot lead to ${to}; give an IPv${family} address`;
    yield { path: [...at, 'routes', index, 'via'], message };
  }
}
