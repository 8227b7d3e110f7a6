import type { DynamicModule, INestMicroservice } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Payload } from '@nestjs/microservices';
import { throwError } from 'rxjs';
import type * as z from 'zod';
import { Bus } from '../bus';
import { validate } from '../envelope';
import { JetStreamTransport, type TransportOptions } from './transport';

/** Injects the CloudEvent's data. Data that the schema refuses never reaches the handler. */
export function Data(schema: z.ZodType): ParameterDecorator {
  return Payload({ transform: (data: unknown) => validate(schema, data, 'bad data') });
}

/**
 * Starts a module on the bus. Every provider can inject the bus and the module's extra `providers`.
 * Those that do not need the bus are made at once, even while NATS is down.
 */
export async function startMicroservice(
  { module, imports, providers = [] }: DynamicModule,
  bus: Bus | Promise<Bus>,
  options: TransportOptions,
): Promise<INestMicroservice> {
  const shared = [...providers, { provide: Bus, useFactory: () => bus }];
  const app = await NestFactory.createMicroservice(
    { module, imports, global: true, providers: shared, exports: shared },
    {
      abortOnError: false,
      inject: [Bus],
      useFactory: (connected: Bus) => ({ strategy: new JetStreamTransport(connected, options) }),
    },
  );
  // Nest's own filter would turn every error into "Internal server error".
  app.useGlobalFilters({ catch: (error: unknown) => throwError(() => error) });
  await app.listen();
  return app;
}

export type { Delivery } from './transport';
