import { setFlagsFromString } from 'node:v8';
import { Logger, type INestApplicationContext, type LoggerService } from '@nestjs/common';
import type { Command } from 'commander';
import { destination, pino, stdTimeFunctions, type Level } from 'pino';
import { flag, flags, parsedBy, runProgram } from '@softmetal/command-line';
import { scalars } from '@softmetal/contracts';
import { serveOperations, type Operations, type Probes } from './operations';

/** Nest's own start-up messages are useful only for debugging. The bundler may add a "_". */
const NEST_CONTEXTS = /^_?(Nest\w+|InstanceLoader|RoutesResolver|RouterExplorer)$/;
/** Nest also throws the error that stops a start, and the command then prints it without a stack. */
const START_ERROR = /^_?ExceptionHandler$/;

/** Sends Nest's Logger to standard error, one JSON object a line. */
function jsonLogger(service: string, level: string): LoggerService {
  const logger = pino(
    {
      level,
      base: { service },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination({ fd: 2, sync: true }),
  );
  const at =
    (wanted: Level) =>
    (message: unknown, ...rest: unknown[]): void => {
      const context = String(rest.at(-1));
      const isNoise =
        START_ERROR.test(context) || (wanted === 'info' && NEST_CONTEXTS.test(context));
      const actual = isNoise ? 'debug' : wanted;
      if (message instanceof Error) logger[actual]({ context, err: message }, message.message);
      else logger[actual]({ context }, String(message));
    };
  return { log: at('info'), warn: at('warn'), error: at('error'), debug: at('debug') };
}

export type Service = Pick<INestApplicationContext, 'close'>;

interface CommonFlags {
  logLevel: string;
  opsPort?: number;
  opsBind: string;
}

/** How long a stop may take before the process ends regardless. The next start repairs the rest. */
const STOP_TIMEOUT_MS = 10_000;

/**
 * Runs `softmetal <service>`: parses its flags, starts it, and stops it on SIGINT or SIGTERM.
 * `start` reads the flags from `program.opts()`, and resolves once the service is ready.
 */
export async function runService(
  program: Command,
  start: (operations: Operations) => Promise<Service>,
): Promise<void> {
  // On a machine with much memory, V8 lets garbage grow to three times the live data.
  setFlagsFromString('--heap-growing-percent=40');
  const name = program.name();
  program
    .name(`softmetal ${name}`)
    .addOption(flags.logLevel())
    .addOption(
      flag('--ops-port <port>', 'serve /livez, /readyz and /metrics on this port').argParser(
        parsedBy(scalars.port),
      ),
    )
    .addOption(flag('--ops-bind <address>', 'the address for --ops-port').default('127.0.0.1'))
    .action(async ({ logLevel, opsPort, opsBind }: CommonFlags) => {
      Logger.overrideLogger(jsonLogger(name, logLevel));
      const logger = new Logger(name);
      const probes: Probes = { notReady: () => 'starting' };
      const measure =
        opsPort === undefined ? () => undefined : await serveOperations(opsBind, opsPort, probes);
      const conditions: Probes['notReady'][] = [];
      const app = await start({ readyUnless: (condition) => conditions.push(condition), measure });
      probes.notReady = () => conditions.map((condition) => condition()).find(Boolean);
      const stop = (): void => {
        logger.log('stopping');
        probes.notReady = () => 'stopping';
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
