import * as z from 'zod';
import { HTTP_API_PATH, HttpFailure, MACHINE_PATH, VERSION, WATCHED } from '@softmetal/contracts';
import { type Route, ROUTES } from './routes';

function schemaOf(schema: z.ZodType) {
  // A field that takes several spellings has no schema as an input, so each is shown as it is stored.
  const [input, output] = (['input', 'output'] as const).map((io) =>
    z.toJSONSchema(schema, { io, unrepresentable: 'any' }),
  );
  const { $schema, ...stored } = output ?? {};
  return { ...stored, required: input?.required };
}

const content = (schema: object, ...types: string[]) =>
  Object.fromEntries(['application/json', ...types].map((type) => [type, { schema }]));

const failure = { $ref: '#/components/responses/failure' };
const fieldsIn = (path: string): string[] => path.match(/(?<=:)\w+/g) ?? [];
const inPath = (name: string) => ({ name, in: 'path', required: true, schema: { type: 'string' } });
const templateOf = (path: string): string => path.replace(/:(\w+)/g, '{$1}');

function operationOf({ name, summary, method, path, request, reply, file }: Route): object {
  const { properties = {}, required = [] } = schemaOf(request);
  const isOwn = (field: string): boolean => !fieldsIn(path).includes(field);
  const fields = Object.entries(properties).filter(([field]) => isOwn(field));
  const isBody = method === 'POST' && !file;
  // A query cannot hold a list or an object.
  const inQuery = fields
    .filter(
      ([, schema]) =>
        typeof schema !== 'object' || !['array', 'object'].includes(String(schema.type)),
    )
    .map(([field, schema]) => ({ name: field, in: 'query', schema }));
  const body = {
    type: 'object',
    properties: Object.fromEntries(fields),
    required: required.filter(isOwn),
  };
  return {
    operationId: name,
    summary,
    parameters: [...fieldsIn(path).map(inPath), ...(isBody ? [] : inQuery)],
    ...(isBody && { requestBody: { content: content(body) } }),
    ...(file && { requestBody: { content: content(schemaOf(file), 'application/yaml') } }),
    responses: {
      200: { description: 'The result.', content: content(schemaOf(reply)) },
      default: failure,
    },
  };
}

const socket = (name: string, summary: string): [string, object] => [
  templateOf(`${MACHINE_PATH}/${name}`),
  {
    get: {
      operationId: `machine.${name}`,
      summary,
      parameters: fieldsIn(MACHINE_PATH).map(inPath),
      responses: { 101: { description: 'A WebSocket of binary frames.' }, default: failure },
    },
  },
];

export function openApiDocument(): object {
  const changes = Object.entries(WATCHED).map(([kind, object]) =>
    z.object({ key: z.string(), object: object.optional() }).describe(`The event "${kind}".`),
  );
  const stream = { 'text/event-stream': { schema: schemaOf(z.union(changes)) } };
  const watch = {
    operationId: 'watch',
    summary: 'Follow fleets, machines and hosts',
    parameters: [{ name: 'Last-Event-ID', in: 'header', schema: { type: 'string' } }],
    responses: { 200: { description: 'Server-sent events.', content: stream }, default: failure },
  };
  const paths = new Map<string, object>([
    ['/watch', { get: watch }],
    socket('console', 'Open the serial port'),
    socket('screen', 'Open the screen, as RFB 3.8 with no password'),
  ]);
  for (const each of ROUTES) {
    const path = templateOf(each.path);
    paths.set(path, { ...paths.get(path), [each.method.toLowerCase()]: operationOf(each) });
  }
  return {
    openapi: '3.1.0',
    info: { title: 'softmetal', version: VERSION },
    servers: [{ url: HTTP_API_PATH }],
    security: [{ token: [] }],
    paths: Object.fromEntries(paths),
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: {
        failure: { description: 'A failure.', content: content(schemaOf(HttpFailure)) },
      },
    },
  };
}
