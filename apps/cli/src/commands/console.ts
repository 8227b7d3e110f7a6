import type { Duplex } from 'node:stream';
import { Command } from 'commander';
import { dial } from '@softmetal/client';
import { addClientFlags, type ClientFlags, refOf, withClient } from '../client/client';
import { progress } from '../output/terminal';

export const serialConsole = addClientFlags(
  new Command('console')
    .argument('<machine>')
    .option('-n, --namespace <namespace>', "the machine's namespace"),
).action(async (name: string, flags: ClientFlags) => {
  const access = await withClient(flags, (client) =>
    client.call('machine.console', refOf(name, flags)),
  );
  const serial = await dial(access);
  // Raw mode starts before the message, or the terminal would handle a key typed right after it.
  const left = relay(serial);
  progress(`Attached to ${name}. Ctrl-] leaves.`);
  await left;
  if (process.stdin.isTTY) progress('');
});

/** Ctrl-]. */
const ESCAPE = 0x1d;
const LINGER_MS = 2000;

/**
 * Connects a serial port to standard input and output, until the escape key is pressed or the
 * output is closed. It continues after the end of the input, because the guest's answer is still to
 * come.
 */
async function relay(serial: Duplex): Promise<void> {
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
