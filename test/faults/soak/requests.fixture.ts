import { setTimeout as sleep } from 'node:timers/promises';
import { cloudEvent } from '../lab.fixture';

/** The product's client waits 5 s, which would leave most requests until their fault has ended. */
const RESEND_MS = 1000;
const RETRY_MS = 250;
const DEADLINE_MS = 150_000;

const isWorthRetry = ({ code }) => code === 'Unavailable' || code === 'Internal';

/**
 * Sends a request, again and again with one ID, until it has a reply or a final `failure`.
 * With a failure, `mayHaveActed` says that an earlier copy may have been carried out all the same.
 */
export async function request(lab, name, data, { retries = isWorthRetry } = {}) {
  const body = cloudEvent(name, data);
  const open = new Set();
  let [doubtfulCopies, last] = [0, 'no answer'];
  for (const endsAtMs = Date.now() + DEADLINE_MS; Date.now() < endsAtMs;) {
    if (lab.client.isClosed()) break;
    const copy = lab.client
      .request(`softmetal.api.${name}`, body, { timeout: 60_000 })
      .then((reply) => reply.json())
      .catch((error) => ({ data: { code: 'Unavailable', message: error.message }, error }))
      .finally(() => open.delete(copy));
    open.add(copy);
    doubtfulCopies++;
    const answer = await Promise.race([...open, sleep(RESEND_MS)]);
    if (!answer) continue;
    if (answer.type === 'dev.softmetal.reply') return { reply: answer.data };
    if (!retries(answer.data)) return { failure: answer.data, mayHaveActed: doubtfulCopies > 1 };
    const NO_RESPONDERS = '503';
    if (answer.error?.code === NO_RESPONDERS) doubtfulCopies--;
    last = answer.data.message;
    await sleep(RETRY_MS);
  }
  throw new Error(`${name} was never carried out: ${last}`);
}

/** The same, for a request that the scheduler has no reason to refuse. */
export async function insist(lab, name, data = {}, options = undefined) {
  const { reply, failure } = await request(lab, name, data, options);
  if (failure) throw new Error(`${name} was refused: ${failure.message}`);
  return reply;
}
