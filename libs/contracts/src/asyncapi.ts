import * as z from 'zod';
import { api, COMMANDS, Failure } from './api';
import { CloudEvent, eventType } from './cloud-event';
import { events } from './events';
import { Fleet } from './fleet';
import { subjects } from './subjects';

function message(name: string, data: z.ZodType) {
  const envelope = CloudEvent.extend({ type: z.literal(eventType(name)), data });
  const { $schema, ...payload } = z.toJSONSchema(envelope, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });
  return { name, summary: data.description, payload };
}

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

  for (const name of COMMANDS) {
    const manifest = Fleet.describe(
      'A Fleet. A Vino, a List, or any of them as YAML text will do too.',
    );
    messages[name] = message(name, name === 'fleet.apply' ? manifest : api[name].request);
    messages[`${name}.reply`] = message('reply', api[name].reply);
    operations[`command.${name}`] = {
      action: 'receive',
      summary: 'Stored by JetStream, and carried out in order.',
      channel: channel(`command.${name}`, subjects.command(name), [name]),
    };
    operations[`api.${name}`] = {
      action: 'receive',
      summary: 'Carried out at once, and answered.',
      channel: channel(`api.${name}`, subjects.api(name), [name]),
      reply: { channel: channel(`reply.${name}`, null, [`${name}.reply`, 'error']) },
    };
  }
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
