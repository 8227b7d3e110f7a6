import type { Duplex } from 'node:stream';

/** Ctrl-]. */
const ESCAPE = 0x1d;
const LINGER_MS = 2000;

/**
 * Joins a serial port to standard input and output, until the escape key or until nobody reads.
 * The end of the input is not the end: what the guest prints in answer is still to come.
 */
export async function relay(serial: Duplex): Promise<void> {
  const { stdin, stdout } = process;
  if (stdin.isTTY) stdin.setRawMode(true);
  try {
    await new Promise<void>((resolve, reject) => {
      const lost = (): void => reject(new Error('the BMC closed the console'));
      serial.on('error', lost).on('close', lost).pipe(stdout, { end: false });
      serial.on('drain', () => stdin.resume());
      stdout.once('error', () => resolve());
      stdin.on('data', (typed: Buffer) => {
        const escape = typed.indexOf(ESCAPE);
        if (escape >= 0) {
          stdin.removeAllListeners('data');
          serial.write(typed.subarray(0, escape));
          resolve();
        } else if (!serial.write(typed)) stdin.pause();
      });
    });
  } finally {
    if (stdin.isTTY) stdin.setRawMode(false);
    stdin.destroy();
    // Closing with bytes unread would reset the connection, and could lose the last keys.
    serial.unpipe(stdout).resume().end();
    setTimeout(() => serial.destroy(), LINGER_MS).unref();
  }
}
