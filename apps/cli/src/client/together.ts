import { ManifestError } from '@softmetal/manifests';
import { messageOf, UsageError } from '@softmetal/process';

const isBadInput = (error: unknown) =>
  error instanceof ManifestError || error instanceof UsageError;

/** Promise.all for reading input: it reports what is wrong with each part, not only the first. */
export async function together<T extends readonly unknown[] | []>(
  reads: T,
): Promise<{ -readonly [P in keyof T]: Awaited<T[P]> }> {
  const results = await Promise.allSettled<unknown>(reads);
  const errors = results.flatMap((result): unknown[] =>
    result.status === 'rejected' ? [result.reason] : [],
  );
  if (errors.length > 1 && errors.every(isBadInput)) {
    throw new UsageError([...new Set(errors.map(messageOf))].join('\n'));
  }
  return Promise.all(reads);
}
