/** The event service, its stream and its subscriptions. A subscription is stored in each machine that its maker reaches. */
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { VersionedKey } from '@softmetal/credentials';
import { type Bmc, ConflictError, type Subscription } from '../../bmc';
import type { Registry } from '../../machines/registry';
import { checkResolved } from '../../media/download';
import { splitCredentials } from '../../media/image-url';
import type { Access } from '../access/access';
import { RedfishError } from '../errors';
import { DELIVERY, type EventPusher } from '../events/pusher';
import { REGISTRY_PREFIXES, RESOURCE_TYPES } from '../events/records';
import { EventStream } from '../events/stream';
import { parseParameters, parseProperties } from '../http/bodies';
import type { Call, Created, Route } from '../http/route';
import { action, collection, ENABLED, link, linksTo, resource, type Resource } from '../schemas';
import { EVENT_SERVICE } from './paths';
import { fetching } from './virtual-media';

const SSE = `${EVENT_SERVICE}/SSE`;
const SUBSCRIPTIONS = `${EVENT_SERVICE}/Subscriptions`;
const TEST = 'EventService.SubmitTestEvent';
const MAX_STREAMS = 16;

const service = resource('EventService', EVENT_SERVICE, 'Event service', {
  ServiceEnabled: true,
  ServerSentEventUri: SSE,
  EventFormatTypes: ['Event'],
  RegistryPrefixes: REGISTRY_PREFIXES,
  ResourceTypes: RESOURCE_TYPES,
  DeliveryRetryAttempts: DELIVERY.retries,
  DeliveryRetryIntervalSeconds: DELIVERY.retrySeconds,
  Subscriptions: link(SUBSCRIPTIONS),
  Status: ENABLED,
  Actions: action(EVENT_SERVICE, TEST),
});

const text = z.string().max(1024);

/** A subscriber may not set the headers that say where a request goes, or how it is framed. */
const HeaderName = z
  .string()
  .regex(
    /^(?!(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|proxy-.*)$)[-\w]+$/i,
  );

const NewSubscription = z.strictObject({
  Destination: z.string(),
  Protocol: z.literal('Redfish').optional(),
  SubscriptionType: z.literal('RedfishEvent').optional(),
  EventFormatType: z.literal('Event').optional(),
  Name: text.optional(),
  Context: text.nullish(),
  HttpHeaders: z
    .array(
      z.record(
        HeaderName,
        z
          .string()
          .max(4096)
          .regex(/^[ -~]*$/),
      ),
    )
    .max(16)
    .nullish(),
  VerifyCertificate: z.boolean().nullish(),
  EventTypes: z
    .array(
      z.enum([
        'Alert',
        'Other',
        'StatusChange',
        'ResourceAdded',
        'ResourceRemoved',
        'ResourceUpdated',
      ]),
    )
    .refine(
      (types) => types.length === 0 || types.includes('Alert') || types.includes('Other'),
      'Every event is sent as Alert or Other, so give one of them',
    )
    .default([]),
  RegistryPrefixes: z.array(z.enum(REGISTRY_PREFIXES)).default([]),
  ResourceTypes: z.array(z.enum(RESOURCE_TYPES)).default([]),
});

function subscriptionOf(wanted: z.infer<typeof NewSubscription>, key: VersionedKey): Subscription {
  const { url, username, password } = splitCredentials(wanted.Destination);
  const login = username !== undefined && Buffer.from(`${username}:${password}`).toString('base64');
  const given = (wanted.HttpHeaders ?? []).flatMap((headers) => Object.entries(headers));
  const headers = {
    ...(login && { authorization: `Basic ${login}` }),
    ...Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), value])),
  };
  return {
    id: randomUUID(),
    url,
    context: wanted.Context ?? '',
    sealedHeaders: key.seal(JSON.stringify(headers)),
    // The schema gives this default, and Metal3 has no field to change it.
    verifyCertificate: wanted.VerifyCertificate ?? false,
    eventTypes: wanted.EventTypes,
    registries: wanted.RegistryPrefixes,
    resourceTypes: wanted.ResourceTypes,
  };
}

const destination = (subscription: Subscription): Resource =>
  resource('EventDestination', `${SUBSCRIPTIONS}/${subscription.id}`, 'Subscription', {
    Destination: subscription.url,
    Context: subscription.context,
    Protocol: 'Redfish',
    SubscriptionType: 'RedfishEvent',
    EventFormatType: 'Event',
    EventTypes: subscription.eventTypes.length > 0 ? subscription.eventTypes : undefined,
    RegistryPrefixes: subscription.registries,
    ResourceTypes: subscription.resourceTypes,
    VerifyCertificate: subscription.verifyCertificate,
    HttpHeaders: [],
  });

const TEST_PARAMETERS = {
  MessageId: text.default('ResourceEvent.1.4.TestMessage'),
  Message: text.optional(),
  MessageArgs: z.array(text).optional(),
  MessageSeverity: z.enum(['OK', 'Warning', 'Critical']).optional(),
  Severity: text.optional(),
  EventId: text.optional(),
  EventTimestamp: text.optional(),
  EventType: text.optional(),
  OriginOfCondition: text.optional(),
};

export function eventRoutes(
  access: Access,
  registry: Registry,
  { pusher, key }: { pusher: EventPusher; key: VersionedKey },
): Route[] {
  const streams = new Set<EventStream>();
  // Each stream listens.
  registry.setMaxListeners(0);

  /** Returns each subscription within the caller's reach once, with one of its machines. */
  function subscriptionsOf({ caller }: Call): (readonly [Bmc, Subscription])[] {
    const all = access
      .machines(caller)
      .flatMap((bmc) => bmc.subscriptions.map((each) => [each.id, [bmc, each] as const] as const));
    return [...new Map(all).values()];
  }
  const destinationsOf = (call: Call) => subscriptionsOf(call).map(([, each]) => destination(each));

  async function unsubscribe({ caller }: Call, id: string): Promise<void> {
    for (const bmc of access.machines(caller)) await bmc.unsubscribe(id);
  }

  async function subscribe(call: Call, body: unknown): Promise<Created> {
    const wanted = parseProperties(NewSubscription, body);
    await fetching(wanted.Destination, () => checkResolved(wanted.Destination));
    const subscription = subscriptionOf(wanted, key);
    const machines = access.machines(call.caller);
    if (machines.length === 0) throw new ConflictError('there is no machine to subscribe to');
    try {
      for (const bmc of machines) await bmc.subscribe(subscription);
    } catch (error) {
      await unsubscribe(call, subscription.id);
      throw error;
    }
    return { resource: destination(subscription) };
  }

  function sendTest(call: Call, body: unknown): void {
    const { OriginOfCondition: origin, ...message } = parseParameters(TEST, TEST_PARAMETERS, body);
    const record = { origin, message };
    for (const [bmc, subscription] of subscriptionsOf(call))
      pusher.push(bmc, record, [subscription]);
    for (const stream of streams) {
      if ([...stream.following.keys()].some(call.caller.reach)) stream.send(record);
    }
  }

  return [
    { path: EVENT_SERVICE, get: () => service },
    { path: `${EVENT_SERVICE}/Actions/${TEST}`, act: sendTest },
    {
      path: SUBSCRIPTIONS,
      get: (call) => collection('EventDestination', SUBSCRIPTIONS, linksTo(destinationsOf(call))),
      create: subscribe,
    },
    {
      path: `${SUBSCRIPTIONS}/:member`,
      get: (call) => call.member(destinationsOf(call)),
      delete: (call) => unsubscribe(call, call.param('member')),
    },
    {
      path: SSE,
      stream({ caller }, response) {
        const own = new Set(access.machines(caller));
        const ofSameLogin = [...streams].filter(({ following }) =>
          [...following.keys()].every((bmc) => own.has(bmc)),
        );
        if (ofSameLogin.length >= MAX_STREAMS)
          throw new RedfishError('EventSubscriptionLimitExceeded');
        // The client has left already, or has queued this behind a response that may never end.
        if (!response.socket || response.destroyed) return void response.destroy();
        const stream = new EventStream(caller, response, registry);
        streams.add(stream);
        response.once('close', () => streams.delete(stream));
      },
    },
  ];
}
