import { Command, Option } from 'commander';
import * as z from 'zod';
import { readEvents } from '@softmetal/bus';
import { outputOption, type Template } from '@softmetal/command-line';
import { type CloudEvent, DEFAULT_NAMESPACE, displayName, eventType } from '@softmetal/contracts';
import { addClientFlags, type ClientFlags, withClient } from '../client/client';
import { exitWithReader, print } from '../output/terminal';

const Shown = z
  .object({
    name: z.string(),
    namespace: z.string(),
    host: z.string(),
    simulated: z.boolean(),
    power: z.string(),
    message: z.string(),
    command: z.object({ id: z.string().optional() }),
  })
  .partial();

function line({ time = '', type, data }: CloudEvent): string {
  const {
    name,
    namespace = DEFAULT_NAMESPACE,
    host,
    simulated,
    power,
    message,
    command,
  } = Shown.safeParse(data).data ?? {};
  const subject =
    name === undefined
      ? [host, command?.id]
      : [displayName({ namespace, name }), host && `on ${host}`, simulated && '(simulated)'];
  const words = [...subject, power, message]
    .filter(Boolean)
    .join('  ')
    .replace(/\p{Cc}+/gu, ' ');
  return `${time}  ${type.replace(eventType(''), '').padEnd(16)}  ${words}`;
}

export const events = addClientFlags(
  new Command('events')
    .option('-f, --follow', 'go on printing new ones')
    .addOption(new Option('-w, --watch', 'the same').implies({ follow: true }))
    .addOption(outputOption(['json'], 'one CloudEvent a line')),
).action((flags: ClientFlags & { follow?: boolean; output?: 'json' | Template }) =>
  withClient(flags, async (client) => {
    exitWithReader();
    for await (const event of readEvents(client.bus, { follow: flags.follow ?? false })) {
      if (typeof flags.output === 'function') print(flags.output(event), '');
      else print(flags.output ? JSON.stringify(event) : line(event));
    }
  }),
);
