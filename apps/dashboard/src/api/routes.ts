/** Every route that answers with one JSON document. Routes are data, which the OpenAPI description is made from too. */
import * as z from 'zod';
import { backUp, readEvents, restoreInto, StateStore } from '@softmetal/bus';
import { type Client, send } from '@softmetal/client';
import { parseSelector } from '@softmetal/command-line';
import {
  api,
  Backup,
  BmcScheme,
  CloudEvent,
  displayName,
  FleetRef,
  FleetView,
  HTTP_ROUTES,
  type HttpRoute,
  type RoutedName,
  scalars,
  Session,
  VERSION,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { type ExportInput, FORMATS, IronicOptions, takeInventory } from '@softmetal/exports';
import { formatProblem, readManifests } from '@softmetal/manifests';
import { hasLabels } from '@softmetal/planner';
import { LIMITS } from '../settings';
import { HttpError } from './errors';

export interface Call {
  client: Client;
  readOnly: boolean;
  body: Buffer;
}

export interface Route<Request = unknown> extends HttpRoute {
  name: string;
  /** The path's fields, with the query's or the JSON body's. */
  request: z.ZodType<Request>;
  reply: z.ZodType;
  /** The body is a file of this kind, and the request's fields are in the query. */
  file?: z.ZodType;
  bodyLimit?: number;
  answer(request: Request, call: Call): unknown;
}

const route = <Request>(definition: Route<Request>): Route => definition;

const labelSelector = z
  .string()
  .transform((text, context) => {
    try {
      return parseSelector(text);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  })
  .optional()
  .describe("In kubectl's syntax, such as role=worker,rack!=r1.");

const Labelled = z.object({
  labels: scalars.labels.optional(),
  metadata: z.object({ labels: scalars.labels.optional() }).optional(),
});

/** A selector is applied to each page, so a page can be short, or empty, and still have a successor. */
const selecting = (name: 'fleets.list' | 'machines.list' | 'hosts.list'): Route =>
  route({
    name,
    ...HTTP_ROUTES[name],
    request: z.object({ ...api[name].request.shape, labelSelector }),
    reply: api[name].reply,
    async answer({ labelSelector: selector, ...request }, { client }) {
      const page = await client.call(name, request);
      if (!selector) return page;
      const items = page.items.filter((item) => {
        const { labels, metadata } = Labelled.parse(item);
        return hasLabels(selector, labels ?? metadata?.labels);
      });
      return { ...page, items };
    },
  });

function passedOn(name: RoutedName): Route {
  if (name === 'fleets.list' || name === 'machines.list' || name === 'hosts.list')
    return selecting(name);
  const { request, reply }: Pick<Route, 'request' | 'reply'> = api[name];
  // The cast is safe, because `data` has been parsed with this request's schema.
  const answer: Route['answer'] = (data, { client }) => client.call(name, data as never);
  return { name, ...HTTP_ROUTES[name], request, reply, answer };
}

const ExportRequest = z.object({
  namespace: scalars.dnsLabel.optional(),
  fleet: scalars.dnsName.optional(),
  labelSelector,
  partial: scalars.flag.default(false).describe('Leave out the machines that cannot be exported.'),
});
const HostsRequest = ExportRequest.extend({ bmcScheme: BmcScheme.optional() });

/** Other tools read the reply as it is, so it has no room to say that a machine is missing. */
const exporting = <Request extends z.infer<typeof ExportRequest>>(
  format: keyof typeof FORMATS,
  request: z.ZodType<Request>,
  make: (input: ExportInput, request: Request, body: Buffer) => unknown,
): Route =>
  route({
    name: `export.${format}`,
    method: 'GET',
    path: `/export/${format}`,
    summary: `Make what "softmetal export ${format}" prints`,
    isSecret: true,
    request,
    reply: z.looseObject({}),
    async answer(wanted, { client, body }) {
      const inventory = await takeInventory(client, { ...wanted, selector: wanted.labelSelector });
      const missing = inventory.unplaced.map((each) => `${displayName(each)} is not placed`);
      const leaveOut = (why: string): [] => {
        missing.push(why);
        return [];
      };
      const result = await make({ client, inventory, leaveOut }, wanted, body);
      if (wanted.partial || missing.length === 0) return result;
      const remedy = `partial=true leaves out such machines, of which there are ${missing.length}`;
      throw new HttpError('Refused', `${missing[0]}\n${remedy}`);
    },
  });

const bareMetalHosts = exporting('baremetalhosts', HostsRequest, (input, wanted, content) => {
  const sources = [{ name: 'manifest', content }];
  const files =
    content.length > 0 ? readManifests(sources, { namespace: wanted.namespace }).fleets : [];
  return FORMATS.baremetalhosts(input, { ...wanted, files });
});

/** A search goes no further back than this. */
const EVENTS_SEARCHED = 20_000;
const About = z.object({ name: z.string(), namespace: z.string(), fleet: z.string() }).partial();

export const ROUTES: Route[] = [
  // Object.keys forgets the type of the keys.
  ...(Object.keys(HTTP_ROUTES) as RoutedName[]).map(passedOn),
  exporting('vnodes', ExportRequest, FORMATS.vnodes),
  exporting('ironic', ExportRequest.extend(IronicOptions.shape), FORMATS.ironic),
  exporting('machines', ExportRequest, FORMATS.machines),
  bareMetalHosts,
  {
    ...bareMetalHosts,
    name: 'export.baremetalhosts.templated',
    method: 'POST',
    file: z.unknown().describe("The fleet's file, with the Secret of its networkDataTemplate."),
  },
  route({
    name: 'fleet.apply',
    method: 'POST',
    path: '/fleets',
    summary: 'Apply a manifest, or with dryRun show what that would change',
    request: z.object({
      dryRun: scalars.flag.default(false),
      namespace: scalars.dnsLabel.optional(),
      clusterId: scalars.dnsLabel.optional(),
    }),
    file: z.unknown().describe('What "softmetal apply" takes, as YAML or JSON.'),
    reply: z.union([api['fleet.apply'].reply, api['fleet.preview'].reply]),
    async answer({ dryRun, ...options }, { client, body }) {
      const { fleets, warnings } = readManifests([{ name: 'manifest', content: body }], options);
      const reply = await send(client, dryRun ? 'fleet.preview' : 'fleet.apply', fleets);
      return { ...reply, warnings: warnings.map(formatProblem) };
    },
  }),
  route({
    name: 'fleet.get',
    method: 'GET',
    path: HTTP_ROUTES['fleet.delete'].path,
    summary: 'Show a fleet',
    request: FleetRef,
    reply: FleetView,
    async answer(ref, { client }) {
      const fleet = await client.getFleet(ref);
      if (fleet) return fleet;
      throw new HttpError('NotFound', `there is no fleet ${displayName(ref)}`);
    },
  }),
  route({
    name: 'events.list',
    method: 'GET',
    path: '/events',
    summary: 'List the newest events, oldest first',
    request: About.extend({ limit: scalars.integer(1, 1000).default(100) }),
    reply: z.object({ items: z.array(CloudEvent) }),
    async answer({ limit, ...wanted }, { client }) {
      const items = [];
      for await (const event of readEvents(client.bus, {
        follow: false,
        newest: EVENTS_SEARCHED,
      })) {
        const about = new Map(Object.entries(About.safeParse(event.data).data ?? {}));
        if (Object.entries(wanted).every(([field, value]) => about.get(field) === value))
          items.push(event);
      }
      return { items: items.slice(-limit) };
    },
  }),
  route({
    name: 'store.backup',
    method: 'GET',
    path: '/backup',
    summary: 'Copy the store',
    isSecret: true,
    request: z.object({}),
    reply: Backup,
    answer: (_, { client }) => backUp(client.bus),
  }),
  route({
    name: 'store.restore',
    method: 'POST',
    path: '/restore',
    summary: 'Fill an empty store from a backup',
    bodyLimit: LIMITS.backupBytes,
    request: Backup,
    reply: z.object({}),
    async answer(copy, { client: { bus } }) {
      await bus.retryingOutages(() => restoreInto(new StateStore(bus), copy));
      return {};
    },
  }),
  route({
    name: 'session',
    method: 'GET',
    path: '/session',
    summary: 'Show what the token may do',
    request: z.object({}),
    reply: Session,
    answer: (_, { readOnly }) => ({ readOnly, version: VERSION }),
  }),
];
