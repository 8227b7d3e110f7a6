/**
 * The values of `virErrorNumber` (virterror.h) that callers tell apart. Never match a message, because
 * libvirt translates it.
 */
export const ErrorCode = {
  operationFailed: 9,
  xmlMalformed: 35,
  system: 38,
  noDomain: 42,
  noNetwork: 43,
  noPool: 49,
  noVolume: 50,
  /** The object is in the wrong state: already running, say, or not running. */
  operationInvalid: 55,
  volumeExists: 90,
  xmlAgainstSchema: 92,
} as const;

/** libvirt answered, and refused. */
export class LibvirtError extends Error {
  override readonly name = 'LibvirtError';

  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** libvirt did not answer. A call that had been sent may still have taken effect. */
export class LibvirtUnavailableError extends Error {
  override readonly name = 'LibvirtUnavailableError';

  constructor(
    readonly socket: string,
    readonly reason: string,
    options?: ErrorOptions,
  ) {
    super(`libvirt is unavailable at ${socket}: ${reason}`, options);
  }
}

/** Whether libvirt refused with one of `codes`. */
export function isLibvirtError(
  error: unknown,
  ...codes: [number, ...number[]]
): error is LibvirtError {
  return error instanceof LibvirtError && codes.includes(error.code);
}

/** Makes a look-up return undefined where libvirt says with `code` that there is no such object. */
export const unlessMissing =
  <Args extends unknown[], T>(code: number, lookUp: (...args: Args) => Promise<T>) =>
  (...args: Args): Promise<T | undefined> =>
    lookUp(...args).catch((error: unknown) => {
      if (isLibvirtError(error, code)) return undefined;
      throw error;
    });
