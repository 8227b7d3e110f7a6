import type { LoggerService } from '@nestjs/common';
import { destination, type Level, pino, stdTimeFunctions } from 'pino';

/** Nest's own account of its start-up is of use only when debugging. */
const NEST_CONTEXTS = /^(Nest\w+|InstanceLoader|RoutesResolver|RouterExplorer)$/;

/** Sends Nest's Logger to standard error, one JSON object a line. */
export function jsonLogger(service: string, level: string): LoggerService {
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
      const actual = wanted === 'info' && NEST_CONTEXTS.test(context) ? 'debug' : wanted;
      if (message instanceof Error) logger[actual]({ context, err: message }, message.message);
      else logger[actual]({ context }, String(message));
    };
  return { log: at('info'), warn: at('warn'), error: at('error'), debug: at('debug') };
}
