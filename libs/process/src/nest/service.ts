import { type INestApplicationContext, Logger } from '@nestjs/common';
import type { Command } from 'commander';
import { flags } from '../flags';
import { runProgram } from '../program';
import { jsonLogger } from './logger';

/** How long a stop may take before the process ends regardless. The next start repairs the rest. */
const STOP_TIMEOUT_MS = 10_000;

/**
 * Runs `softmetal <service>`: parses its flags, starts it, and stops it on SIGINT or SIGTERM.
 * `start` reads the flags from `program.opts()`, and resolves once the service is ready.
 */
export async function runService(
  program: Command,
  start: () => Promise<INestApplicationContext>,
): Promise<void> {
  const name = program.name();
  program
    .name(`softmetal ${name}`)
    .addOption(flags.logLevel())
    .action(async ({ logLevel }: { logLevel: string }) => {
      Logger.overrideLogger(jsonLogger(name, logLevel));
      const logger = new Logger(name);
      const app = await start();
      const stop = (): void => {
        logger.log('stopping');
        setTimeout(() => process.exit(1), STOP_TIMEOUT_MS);
        void app.close().then(() => process.exit(0));
      };
      process.once('SIGINT', stop).once('SIGTERM', stop);
      logger.log('ready');
      // `up` listens on this channel. When it dies, its services must not linger on its ports.
      process.send?.('ready');
      process.once('disconnect', stop);
    });
  // Skips "node softmetal <service>".
  await runProgram(program, process.argv.slice(3));
}
