/** What a BMC's state means for its machine's next boot. */
import { isDeepStrictEqual } from 'node:util';
import { effectiveBios } from './bios';
import { nextBootDevice } from './boot-override';
import type { BmcContext } from './context';
import type { Machine, StartSettings } from './machine';
import type { BmcState } from './state';
import { completePending } from './tasks';

const AS_DEFINED: StartSettings = { first: null, bios: {}, images: {} };

/** A boot that begins again keeps its first device, whatever the override says by then. */
export type RepeatedBoot = Pick<StartSettings, 'first'>;

export function nextStart(
  { state, policy, profile: { vendor } }: Pick<BmcContext, 'state' | 'policy' | 'profile'>,
  repeated?: RepeatedBoot,
): StartSettings {
  const { boot, bios, images, keys, volumes, linksDown } = state;
  const device = repeated ? repeated.first : nextBootDevice(boot);
  const biosVersion = completePending(state).versions.bios;
  return {
    first: device && device !== 'setup' && policy.ignoreBootDevice ? 'any' : device,
    bios,
    images: { ...images, http: device === 'http' ? images.http : undefined },
    ...(biosVersion && { biosVersion }),
    ...(keys && { keys }),
    ...(linksDown.length > 0 && { linksDown }),
    ...(vendor && { identity: { manufacturer: vendor.manufacturer, product: vendor.product } }),
    ...(volumes.length > 0 && { volumes: volumes.map(({ path, drives }) => ({ path, drives })) }),
  };
}

/** Whether a reset of the running process gives the boot that a start with `wanted` would. */
export function isSameBoot(
  machine: Machine,
  running: StartSettings = AS_DEFINED,
  wanted: StartSettings,
): boolean {
  // The key for the menu is pressed only at a start.
  if (wanted.first === 'setup') return false;
  const comparable = ({ bios, images, linksDown, identity, ...rest }: StartSettings) => ({
    ...rest,
    bios: effectiveBios(machine.bios, bios),
    // A stick that is plugged in later has no place in the boot order. A CD has its drive's.
    stick: rest.first === 'usb' ? images.usb?.path : undefined,
    http: images.http?.path,
  });
  return isDeepStrictEqual(comparable(running), comparable(wanted));
}

export type BootProgress =
  'off' | 'processors' | 'memory' | 'devices' | 'bootLoader' | 'running' | 'setup';

/** The BMC cannot see into the guest, so each stage has a fixed length. This gives the end of each. */
const STAGES = [
  ['processors', 1000],
  ['memory', 2000],
  ['devices', 3000],
  ['bootLoader', 6000],
] as const;

/** The stage of a machine that is on. */
export function bootProgress(lastBoot: BmcState['lastBoot'], nowMs: number): BootProgress {
  const elapsedMs = nowMs - (lastBoot?.timeMs ?? -Infinity);
  const [stage = 'running'] = STAGES.find(([, endMs]) => elapsedMs < endMs) ?? [];
  return lastBoot?.isSetup && ['bootLoader', 'running'].includes(stage) ? 'setup' : stage;
}
