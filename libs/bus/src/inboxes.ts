import { subjects, subjectToken } from '@softmetal/contracts';
import { COMMAND_STREAM, STATE_STREAM } from './streams';

/** A durable consumer. Processes that name the same one share its messages, in order. */
export interface Inbox {
  stream: string;
  name: string;
  subject: string;
  /** Deliver again, at each start, what the stream still holds. */
  replay?: boolean;
}

export const commandInbox: Inbox = {
  stream: COMMAND_STREAM,
  name: 'scheduler',
  subject: 'softmetal.command.>',
};

/** Replays, because an agent that lost its disk needs a placement that it once acknowledged. */
export function placementInbox(host: string): Inbox {
  return {
    stream: STATE_STREAM,
    // A consumer's name is a folder's name on the server, and so at most 255 bytes.
    name: subjectToken(host),
    subject: subjects.placement(host),
    replay: true,
  };
}
