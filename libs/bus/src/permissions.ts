/**
 * What a host's or a publisher's credential may do, as nats-server's settings.
 *
 * Permissions alone do not confine a user: the server answers to whatever reply subject a request
 * names, unchecked, and so can be made to purge a stream or to store a message. Each credential
 * therefore has an account of its own. Replies stay in it, and it holds nothing but imports.
 */
import { COMMANDS, subjects, subjectToken } from '@softmetal/contracts';
import { inboxPrefixOf } from './connection';
import { EVENT_STREAM, placementInbox, REPORT_PREFIX } from './streams';

export interface Holder {
  kind: 'host' | 'publisher';
  name: string;
  /** The simulated hosts that a host's credential is for, in place of the one that it is named after. */
  hosts?: string[];
}

interface Grants {
  /** What it may publish to, and get one answer from. */
  sends: string[];
  /** What it may publish to, and get many answers from. */
  pulls: string[];
  /** What it may subscribe to. */
  follows: string[];
  /** The requests that it may answer. */
  answers: string[];
  inboxes: string[];
}

/** The account of the streams, the scheduler and the operator. */
export const MAIN_ACCOUNT = 'SOFTMETAL';

/**
 * An account with no import at `$JS.API.>` gets the server's own, which would answer "JetStream not
 * enabled" ahead of the imports here. Nothing listens on this subject.
 */
const UNROUTED_SUBJECT = '_SOFTMETAL.nowhere.>';

export const userOf = ({ kind, name }: Holder): string => `${kind}.${name}`;

const accountOf = (holder: Holder): string => `${MAIN_ACCOUNT}_${subjectToken(userOf(holder))}`;

/** The name that a publisher's consumer of the event stream must have. */
export const eventConsumerOf = (publisher: string): string => subjectToken(publisher);

const consumerUse = (consumer: string): string[] => [
  `$JS.API.CONSUMER.INFO.${consumer}`,
  `$JS.API.CONSUMER.DELETE.${consumer}`,
  `$JS.ACK.${consumer}.>`,
];

function grantsOf(holder: Holder): Grants {
  const ownInbox = `${inboxPrefixOf(userOf(holder))}.>`;
  if (holder.kind === 'host') {
    const names = holder.hosts ?? [holder.name];
    const inboxes = names.map(placementInbox);
    return {
      sends: inboxes.flatMap(({ stream, name, subject }) => [
        `${REPORT_PREFIX}${name}.*`,
        // Only in this form does the server hold a consumer to the filter in the subject.
        `$JS.API.CONSUMER.CREATE.${stream}.${name}.${subject}`,
        ...consumerUse(`${stream}.${name}`),
      ]),
      pulls: inboxes.map(({ stream, name }) => `$JS.API.CONSUMER.MSG.NEXT.${stream}.${name}`),
      follows: [],
      answers: names.map((name) => `softmetal.host.${subjectToken(name)}.*`),
      inboxes: [ownInbox],
    };
  }
  const consumer = `${EVENT_STREAM}.${eventConsumerOf(holder.name)}`;
  return {
    sends: [
      ...COMMANDS.flatMap((name) => [subjects.api(name), subjects.command(name)]),
      // Clients ask these two before they make a consumer.
      '$JS.API.INFO',
      `$JS.API.STREAM.INFO.${EVENT_STREAM}`,
      `$JS.API.CONSUMER.CREATE.${consumer}`,
      `$JS.API.CONSUMER.CREATE.${consumer}.>`,
      `$JS.API.CONSUMER.DURABLE.CREATE.${consumer}`,
      ...consumerUse(consumer),
    ],
    pulls: [`$JS.API.CONSUMER.MSG.NEXT.${consumer}`],
    follows: [subjects.event('>')],
    answers: [],
    inboxes: [ownInbox, '_INBOX.>'],
  };
}

/** A password may be a bcrypt hash. */
type User = Holder & { password: string };

/** Returns the account that belongs to one credential. */
function accountFor(user: User): object {
  const { sends, pulls, follows, answers, inboxes } = grantsOf(user);
  const fromMain = (subject: string) => ({ account: MAIN_ACCOUNT, subject });
  const permissions = {
    publish: { allow: [...sends, ...pulls] },
    subscribe: { allow: [...follows, ...answers, ...inboxes] },
    ...(answers.length > 0 && { allow_responses: true }),
  };
  return {
    users: [{ user: userOf(user), password: user.password, permissions }],
    imports: [
      ...[...sends, ...pulls].map((subject) => ({ service: fromMain(subject) })),
      ...follows.map((subject) => ({ stream: fromMain(subject) })),
      { service: fromMain(UNROUTED_SUBJECT), to: '$JS.API.>' },
    ],
    exports: answers.map((service) => ({ service, accounts: [MAIN_ACCOUNT] })),
  };
}

/** Returns the main account's exports and imports for one credential. */
function linksTo(holder: Holder): { exports: object[]; imports: object[] } {
  const { sends, pulls, follows, answers } = grantsOf(holder);
  const account = accountOf(holder);
  const accounts = [account];
  return {
    exports: [
      ...[...sends, UNROUTED_SUBJECT].map((service) => ({ service, accounts })),
      ...pulls.map((service) => ({ service, accounts, response_type: 'stream' })),
      ...follows.map((stream) => ({ stream, accounts })),
    ],
    imports: answers.map((subject) => ({ service: { account, subject } })),
  };
}

/** The server's `accounts` setting. `main` has the main account's other settings. */
export function accountsFor(users: readonly User[], main: object = {}): Record<string, object> {
  const links = users.map(linksTo);
  return {
    [MAIN_ACCOUNT]: {
      ...main,
      exports: links.flatMap(({ exports }) => exports),
      imports: links.flatMap(({ imports }) => imports),
    },
    ...Object.fromEntries(users.map((user) => [accountOf(user), accountFor(user)])),
  };
}
