/** In the order of the checks: the later the reason, the nearer a machine came to fitting. */
export const REASONS = [
  'UnknownNetwork',
  'NoMatchingHost',
  'HostUnavailable',
  'NoFirmware',
  'InsufficientCpu',
  'InsufficientMemory',
  'InsufficientHugepages',
  'InsufficientVfs',
  'InsufficientDisk',
  'NoFreePort',
  'PlacementFull',
  'NetworkChanging',
  'NoFreeAddress',
  'NameInUse',
] as const;
export type UnplacedReason = (typeof REASONS)[number];

/** Reads as "<set> needs <needs>; <host> <found>". */
export interface Misfit {
  reason: UnplacedReason;
  needs: string;
  /** An amount free in one cell, or what holds for the whole host. Absent if no host matters. */
  found?: { cell: number; free: number; text: string } | string;
}

export const isMisfit = (outcome: object): outcome is Misfit => 'reason' in outcome;

export const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? '' : 's'}`;
