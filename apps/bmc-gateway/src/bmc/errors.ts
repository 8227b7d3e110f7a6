/** libvirt cannot be reached, so nothing is known of the machine. Trying again may help. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError';
}

/** The machine cannot do this in any state: it lacks the device or feature, or a value is invalid. */
export class UnsupportedError extends Error {
  override readonly name = 'UnsupportedError';
}

/** The machine is in the wrong state for this. */
export class ConflictError extends Error {
  override readonly name = 'ConflictError';
}

export type MediaErrorKind = 'refused' | 'unreachable' | 'unauthorized' | 'too-large' | 'timeout';

/** An image could not be fetched. The message never holds credentials. */
export class MediaError extends Error {
  override readonly name = 'MediaError';

  constructor(
    readonly kind: MediaErrorKind,
    message: string,
  ) {
    super(message);
  }
}
