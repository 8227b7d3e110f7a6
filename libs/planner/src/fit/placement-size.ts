/**
 * Upper bounds on the JSON of a placement's parts. A part weighs the same before it is placed and
 * after, whichever addresses it gets, so a full placement is still full when planned again.
 */
import type { Host, PlacedFleet, PlacedNetwork, Shape } from '@softmetal/contracts';
import { sum } from '../collections';

const CPU_BYTES = '8191,'.length;
const VF_BYTES = '"00000000:00:00.0",'.length;

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export const emptyPlacementBytes = (host: Host): number => 80 + host.name.length;

export function fleetBytes(
  { namespace, name, credentials }: Pick<PlacedFleet, 'namespace' | 'name' | 'credentials'>,
  host: Host,
): number {
  const sharedCpus = sum(host.cells, ({ cores }) => 12 + CPU_BYTES * sum(cores, (c) => c.length));
  return 140 + namespace.length + name.length + jsonBytes(credentials) + sharedCpus;
}

export const networkBytes = ({ address, dhcpBlock, ...network }: PlacedNetwork): number =>
  170 + jsonBytes(network);

export const shapeBytes = (shape: Shape): number => 20 + jsonBytes(shape);

export function machineBytes(
  names: { fleet: string; host: string; set: string },
  shape: Shape,
  vfCount: number,
): number {
  return (
    200 +
    (names.fleet.length + names.host.length + 2 * names.set.length) +
    (shape.cpuPolicy === 'dedicated' ? CPU_BYTES * shape.vcpus : 0) +
    sum(shape.interfaces, ({ name, network }) => 110 + name.length + network.length) +
    VF_BYTES * vfCount
  );
}
