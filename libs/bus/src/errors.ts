import { ErrorCode, NatsError } from 'nats';

/** JetStream's API error codes, from the server's errors.json. */
export const JetStreamCode = {
  consumerNotFound: 10014,
  noMessageFound: 10037,
  streamNotFound: 10059,
  wrongLastSequence: 10071,
} as const;

export function isJetStreamError(error: unknown, code: number): boolean {
  return error instanceof NatsError && error.api_error?.err_code === code;
}

/** How a cluster answers, or fails to, while it lacks a leader or some of its servers. */
export function isJetStreamUnready(error: unknown): boolean {
  const silence: string[] = [ErrorCode.Timeout, ErrorCode.Disconnect];
  return error instanceof NatsError && (silence.includes(error.code) || !!error.api_error);
}

/** Resolves to undefined where the operation fails with this code. */
export async function unless<T>(code: number, operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (isJetStreamError(error, code)) return undefined;
    throw error;
  }
}
