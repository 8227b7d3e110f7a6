import * as z from 'zod';

/** Clients disagree on the states between, so there are none. */
export const Power = z.enum(['On', 'Off']);
export type Power = z.infer<typeof Power>;

/** What a machine does when its host has rebooted. */
export const RestorePolicy = z.enum(['always-on', 'always-off', 'last-state']);
export type RestorePolicy = z.infer<typeof RestorePolicy>;

export const PowerAction = z.enum([
  'on',
  'forceOff',
  'gracefulShutdown',
  'forceRestart',
  'gracefulRestart',
  'cycle',
  'nmi',
]);
export type PowerAction = z.infer<typeof PowerAction>;

export type PowerStep = 'start' | 'resume' | 'destroy' | 'askShutdown' | 'askReboot' | 'injectNmi';

/** A reset would keep the QEMU process and its boot order, so a forced restart starts a new one. */
const STEPS: Record<PowerAction, Record<Power, readonly PowerStep[]>> = {
  // A start that a crash cut short has left its guest paused.
  on: { On: ['resume'], Off: ['start'] },
  forceOff: { On: ['destroy'], Off: [] },
  gracefulShutdown: { On: ['askShutdown'], Off: [] },
  forceRestart: { On: ['destroy', 'start'], Off: ['start'] },
  gracefulRestart: { On: ['askReboot'], Off: ['start'] },
  cycle: { On: ['destroy', 'start'], Off: ['start'] },
  nmi: { On: ['injectNmi'], Off: [] },
};

export const stepsFor = (action: PowerAction, power: Power): readonly PowerStep[] =>
  STEPS[action][power];

/** A guest may ignore the power button. After this long, its stopping is its own doing. */
const SHUTDOWN_WINDOW_MS = 300_000;

/** A graceful shutdown that the guest has not finished. */
export interface PendingShutdown {
  untilMs: number;
  /** A power-on came meanwhile, and is owed once the guest has stopped. */
  thenStart: boolean;
}

export function shutdownAfter(
  action: PowerAction,
  power: Power,
  pending: PendingShutdown | undefined,
  nowMs: number,
): PendingShutdown | undefined {
  if (power === 'Off') return undefined;
  if (action === 'nmi') return pending;
  if (action === 'gracefulShutdown') {
    return { untilMs: nowMs + SHUTDOWN_WINDOW_MS, thenStart: false };
  }
  return action === 'on' && pending ? { ...pending, thenStart: true } : undefined;
}

export function owesStart(pending: PendingShutdown | undefined, nowMs: number): boolean {
  return pending !== undefined && pending.thenStart && nowMs < pending.untilMs;
}
