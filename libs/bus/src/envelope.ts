import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { CloudEvent, eventType, RequestError } from '@softmetal/contracts';

export function encode(
  source: string,
  name: string,
  data: unknown,
  id: string = randomUUID(),
): Uint8Array {
  const event: CloudEvent = {
    specversion: '1.0',
    id,
    source,
    type: eventType(name),
    time: new Date().toISOString(),
    datacontenttype: 'application/json',
    data,
  };
  return Buffer.from(JSON.stringify(event));
}

export function decode(bytes: Uint8Array): CloudEvent {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // The parser's message quotes the text, which may hold a password.
    throw new RequestError('Invalid', 'the message is not JSON: send a structured CloudEvent');
  }
  return validate(CloudEvent, json, 'the message is not a CloudEvent 1.0');
}

/** As much as can be read of who sent a message, which may be malformed. */
export function senderOf(bytes: Uint8Array): { id?: string; source?: string } {
  try {
    const text = z.string().max(1000).optional().catch(undefined);
    return z.object({ id: text, source: text }).parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    return {};
  }
}

export function validate<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const causes = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join('.')}: ${message}` : message,
  );
  throw new RequestError('Invalid', `${what}: ${causes.join('; ')}`);
}
