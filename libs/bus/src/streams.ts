import {
  DiscardPolicy,
  type JetStreamManager,
  nanos,
  RetentionPolicy,
  type StreamConfig,
} from 'nats';
import { subjects, subjectToken } from '@softmetal/contracts';
import { JetStreamCode, unless } from './errors';

export const STATE_STREAM = 'SOFTMETAL_STATE';
const COMMAND_STREAM = 'SOFTMETAL_COMMANDS';
export const EVENT_STREAM = 'SOFTMETAL_EVENTS';

const REPORT_BUCKET = 'softmetal-reports';
export const CHECKPOINT_BUCKET = 'softmetal-notes';
export const HANDLED_BUCKET = 'softmetal-handled';

export const bucketStream = (bucket: string): string => `KV_${bucket}`;
export const bucketPrefix = (bucket: string): string => `$KV.${bucket}.`;
export const REPORT_STREAM = bucketStream(REPORT_BUCKET);
export const REPORT_PREFIX = bucketPrefix(REPORT_BUCKET);

/**
 * The server announces each stored message on this subject, without its payload. That wakes the
 * readers.
 */
export const storedSubject = (stream: string): string => `_SOFTMETAL.stored.${stream}.>`;

const republishTo = (stream: string, src: string) => ({
  src,
  dest: storedSubject(stream),
  headers_only: true,
});

const DAY_MS = 86_400_000;

const STREAMS: (Partial<StreamConfig> & { name: string })[] = [
  {
    name: STATE_STREAM,
    subjects: ['softmetal.state.>'],
    max_msgs_per_subject: 1,
    republish: republishTo(STATE_STREAM, 'softmetal.state.>'),
  },
  {
    name: COMMAND_STREAM,
    subjects: ['softmetal.command.>'],
    // A command may hold a password, so it is removed once handled.
    retention: RetentionPolicy.Workqueue,
    // When full, refuse the sender rather than drop a command that was acknowledged.
    max_bytes: 256 * 2 ** 20,
    discard: DiscardPolicy.New,
  },
  {
    name: EVENT_STREAM,
    subjects: ['softmetal.event.>'],
    max_age: nanos(7 * DAY_MS),
    max_bytes: 256 * 2 ** 20,
  },
];

/** Creates what is missing. A stream that exists keeps its settings, which may be an operator's. */
export async function ensureStreams(manager: JetStreamManager, replicas: number): Promise<void> {
  for (const config of STREAMS) {
    const existing = await unless(JetStreamCode.streamNotFound, manager.streams.info(config.name));
    if (!existing) await manager.streams.add({ ...config, num_replicas: replicas });
  }
  const { views } = manager.jetstream();
  await views.kv(CHECKPOINT_BUCKET, { history: 1, replicas });
  await views.kv(HANDLED_BUCKET, { history: 1, replicas, ttl: DAY_MS });
  await views.kv(REPORT_BUCKET, {
    history: 1,
    replicas,
    republish: republishTo(REPORT_STREAM, `${REPORT_PREFIX}>`),
  });
  // A bucket allows rollups, with which any host could purge it by one header.
  if ((await manager.streams.info(REPORT_STREAM)).config.allow_rollup_hdrs) {
    await manager.streams.update(REPORT_STREAM, { allow_rollup_hdrs: false });
  }
}

/** A durable consumer. Processes that name the same one share its messages, in order. */
export interface Inbox {
  stream: string;
  name: string;
  subject: string;
  /** Deliver again, at each start and reconnection, what the stream still holds. */
  replay?: boolean;
  /** The stream removes each message once it is acknowledged. */
  isWorkQueue?: boolean;
  /** How long one request for a message lasts. A longer one notices a stalled consumer later. */
  pullMs?: number;
}

export const commandInbox: Inbox = {
  stream: COMMAND_STREAM,
  name: 'scheduler',
  subject: 'softmetal.command.>',
  isWorkQueue: true,
};

/**
 * This inbox replays, because an agent that has lost its disk needs the placement that it
 * acknowledged earlier.
 */
export function placementInbox(host: string): Inbox {
  return {
    stream: STATE_STREAM,
    // A consumer's name is a folder's name on the server, and so at most 255 bytes.
    name: subjectToken(host),
    subject: subjects.placement(host),
    replay: true,
  };
}
