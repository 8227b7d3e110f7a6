import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { type HttpFailure, RequestError } from '@softmetal/contracts';
import { messageOf, UsageError } from '@softmetal/errors';
import { ManifestError } from '@softmetal/manifests';

const STATUSES: Record<HttpFailure['code'], number> = {
  Invalid: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  Refused: 409,
  Internal: 500,
  Unavailable: 503,
};

export class HttpError extends Error {
  constructor(
    readonly code: HttpFailure['code'],
    message: string,
    readonly problems?: HttpFailure['problems'],
  ) {
    super(message);
  }
}

export function parse<T>(schema: z.ZodType<T>, input: unknown): T {
  const { data, error } = schema.safeParse(input);
  if (!error) return data;
  const problems = error.issues.map(({ path, message }) => ({ field: toDotPath(path), message }));
  const lines = problems.map(({ field, message }) => [field, message].filter(Boolean).join(': '));
  throw new HttpError('Invalid', lines.join('\n'), problems);
}

/** Fastify's own refusals, such as of a body that is too large. */
const Refused = z.object({ statusCode: z.int().min(400).max(499) });

export function failureOf(error: unknown): { status: number; body: HttpFailure } {
  const message = messageOf(error);
  if (error instanceof HttpError)
    return {
      status: STATUSES[error.code],
      body: { code: error.code, message, problems: error.problems },
    };
  if (error instanceof RequestError) {
    const problems =
      error instanceof ManifestError
        ? error.problems.map(({ file, ...problem }) => problem)
        : error.refused?.refusals.map(({ path, message }) => ({ field: toDotPath(path), message }));
    return { status: STATUSES[error.code], body: { code: error.code, message, problems } };
  }
  const status =
    error instanceof UsageError ? 400 : (Refused.safeParse(error).data?.statusCode ?? 500);
  return { status, body: { code: status === 500 ? 'Internal' : 'Invalid', message } };
}
