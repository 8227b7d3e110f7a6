import * as z from 'zod';
import { api, COMMANDS, Failure } from './api';
import { events, WatchMessage } from './events';
import { Fleet } from './fleet';
import { CloudEvent, eventType, subjects } from './subjects';

function message(name: string, data: z.ZodType) {
  const envelope = CloudEvent.extend({ type: z.literal(eventType(name)), data });
  const { $schema, ...payload } = z.toJSONSchema(envelope, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });
  return { name, summary: data.description, payload };
}

const REQUESTS = [
  'fleets.list',
  'machines.list',
  'hosts.list',
  'quirks.list',
  'fault.add',
  'fault.list',
  'fault.clear',
  'machine.link',
  'machine.settings',
  'machine.configure',
  'machine.trace',
  'machine.wipe',
  'snapshot.create',
  'snapshot.restore',
  'snapshot.delete',
  'snapshot.list',
] as const;

const ref = (path: string) => ({ $ref: `#/${path}` });

/** AsyncAPI 3.0, from softmetal's side: it receives commands, and sends events. */
export function asyncApiDocument(): object {
  const messages: Record<string, object> = { error: message('error', Failure) };
  const channels: Record<string, object> = {};
  const operations: Record<string, object> = {};
  const channel = (id: string, address: string | null, names: string[]) => {
    const used = names.map((name) => [name, ref(`components/messages/${name}`)] as const);
    channels[id] = { address, messages: Object.fromEntries(used) };
    return ref(`channels/${id}`);
  };

  const manifest = Fleet.describe('A Fleet, a Vino or a List, as an object or as YAML text.');
  for (const name of [...COMMANDS, ...REQUESTS]) {
    messages[name] = message(name, name === 'fleet.apply' ? manifest : api[name].request);
    messages[`${name}.reply`] = message('reply', api[name].reply);
    operations[`api.${name}`] = {
      action: 'receive',
      summary: 'The scheduler handles the request at once, and replies.',
      channel: channel(`api.${name}`, subjects.api(name), [name]),
      reply: { channel: channel(`reply.${name}`, null, [`${name}.reply`, 'error']) },
    };
  }
  for (const name of COMMANDS) {
    operations[`command.${name}`] = {
      action: 'receive',
      summary: 'JetStream stores the command, and the scheduler carries it out in order.',
      channel: channel(`command.${name}`, subjects.command(name), [name]),
    };
  }
  messages.watch = message('watch', WatchMessage);
  operations.watch = { action: 'send', channel: channel('watch', subjects.watch, ['watch']) };
  for (const [name, data] of Object.entries(events)) {
    messages[name] = message(name, data);
    operations[`event.${name}`] = {
      action: 'send',
      channel: channel(`event.${name}`, subjects.event(name), [name]),
    };
  }

  return {
    asyncapi: '3.0.0',
    info: { title: 'softmetal', version: '1', license: { name: 'Apache-2.0' } },
    defaultContentType: 'application/cloudevents+json',
    channels,
    operations,
    components: { messages },
  };
}
