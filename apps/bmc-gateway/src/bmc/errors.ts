/** libvirt cannot be reached, so nothing is known of the machine. Trying again may help. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError';
}

/** The machine has nothing to do this with. */
export class UnsupportedError extends Error {
  override readonly name = 'UnsupportedError';
}
