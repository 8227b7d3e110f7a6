import * as z from 'zod';

/** Only a profile's delays add transitional states, because clients disagree on how to treat them. */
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

/**
 * A guest may ignore the power button. A stop after this long is no longer taken for the result of
 * the request.
 */
const SHUTDOWN_WINDOW_MS = 300_000;

/** A graceful shutdown that the guest has not finished. */
export interface PendingShutdown {
  untilMs: number;
  /** A power-on was requested meanwhile, and is carried out once the guest has stopped. */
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

export function isStartPending(pending: PendingShutdown | undefined, nowMs: number): boolean {
  return pending !== undefined && pending.thenStart && nowMs < pending.untilMs;
}

/** An action that has been accepted, and is carried out when it is due. */
export const Transition = z.object({
  action: PowerAction,
  dueAtMs: z.number(),
  /** The second half of a power cycle follows. */
  thenOn: z.boolean(),
});
export type Transition = z.infer<typeof Transition>;
