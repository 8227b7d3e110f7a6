import { type Command, CommanderError } from 'commander';
import { RequestError } from '@softmetal/contracts';
import { messageOf, UsageError } from './errors';

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof RequestError) return ['Invalid', 'Refused'].includes(error.code) ? 2 : 1;
  return error instanceof UsageError ? 2 : 1;
}

function throwInsteadOfExiting(command: Command): void {
  command.exitOverride().commands.forEach(throwInsteadOfExiting);
}

/** Runs a command line. A failure ends the process with its message, and no stack trace. */
export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  throwInsteadOfExiting(program);
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    // Commander has printed its own.
    const message = error instanceof CommanderError ? '' : `error: ${messageOf(error)}\n`;
    // Pipes are written asynchronously, and exit() does not wait for them.
    await new Promise((resolve) => process.stdout.write('', resolve));
    await new Promise((resolve) => process.stderr.write(message, resolve));
    process.exit(exitCodeOf(error));
  }
}
