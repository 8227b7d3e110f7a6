/** The files that `softmetal plan` is given. */
import { writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { FLEET_API_VERSION, type HostView } from '@softmetal/contracts';

export const THREADS_PER_CORE = 2;

/** Of a cell, or of a machine with dedicated CPUs. */
export interface Size {
  cores: number;
  memoryGiB: number;
}

export interface SetOfSize extends Size {
  name: string;
  replicas: number;
}

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** In the order of the file. */
export const machinesOf = (sets: SetOfSize[]): Size[] =>
  sets.flatMap((set) => range(set.replicas).map(() => set));

/** All that `get hosts` prints of a healthy, empty host. Its cells have equally many cores. */
export function hostOf(index: number, cells: Size[]): HostView {
  const address = `172.16.${index >> 8}.${index & 255}`;
  return {
    name: `hv${index}`,
    labels: { rack: `r${Math.floor(index / 40)}` },
    cells: cells.map(({ cores, memoryGiB }, id) => ({
      id,
      cores: range(cores).map((core) =>
        range(THREADS_PER_CORE).map((thread) => (thread * cells.length + id) * cores + core),
      ),
      memoryMiB: memoryGiB * 1024,
    })),
    vfs: [],
    diskGiB: 3500,
    firmware: ['bios', 'uefi'],
    others: { cpus: [], cells: [], vfs: [], macs: [], ips: [address], domains: [] },
    phase: 'Ready',
    machines: 0,
    address,
    networks: [],
    checks: [
      { name: 'libvirt', result: 'ok', detail: 'libvirt 9.0.0 answers' },
      { name: 'acceleration', result: 'ok', detail: 'KVM' },
      { name: 'firmware', result: 'ok', detail: 'BIOS and UEFI' },
      { name: 'storage', result: 'ok', detail: '3500 GiB for disks in /var/lib/libvirt/images' },
    ],
  };
}

/** Laid out as by `get hosts -o yaml` or `-o json`, according to the path's ending. */
export async function writeHosts(path: string, items: HostView[]): Promise<void> {
  const text = path.endsWith('.json')
    ? JSON.stringify({ items }, undefined, 2)
    : stringify({ items }, { version: '1.1', aliasDuplicateObjects: false });
  await writeFile(path, text);
}

/** Each machine has a disk, and an interface that needs a MAC and an IP. */
export async function writeFleet(path: string, sets: SetOfSize[]): Promise<void> {
  const machineSets = sets.map(({ name, replicas, cores, memoryGiB }) => ({
    name,
    replicas,
    vcpus: cores * THREADS_PER_CORE,
    cpuPolicy: 'dedicated',
    memory: `${memoryGiB}Gi`,
    disks: [{ size: '40Gi' }],
    interfaces: [{ name: 'eth0', network: 'pxe' }],
  }));
  const spec = { networks: [{ name: 'pxe', mode: 'nat', subnet: '10.0.0.0/14' }], machineSets };
  const metadata = { name: 'bench' };
  await writeFile(
    path,
    stringify({ apiVersion: FLEET_API_VERSION, kind: 'Fleet', metadata, spec }),
  );
}
