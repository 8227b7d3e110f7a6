import * as z from 'zod';
import type { ApiName, CommandName } from './api';
import type { FleetRef } from './fleet';

/**
 * Any name as one token of a subject or KV key. A dot becomes "_"; each other byte outside
 * letters, digits and "-" becomes "=" and its hex code. No two names share a token.
 */
export function subjectToken(name: string): string {
  return name.replace(/[^A-Za-z0-9-]/gu, (character) =>
    character === '.' ? '_' : Buffer.from(character).toString('hex').replace(/../g, '=$&'),
  );
}

export const subjects = {
  api: (name: ApiName) => `softmetal.api.${name}`,
  command: (name: CommandName) => `softmetal.command.${name}`,
  watch: 'softmetal.watch',
  event: (name: string) => `softmetal.event.${name}`,
  fleet: ({ namespace, name }: FleetRef) =>
    `softmetal.state.fleet.${subjectToken(namespace)}.${subjectToken(name)}`,
  hostPolicy: (host: string) => `softmetal.state.host.${subjectToken(host)}`,
  placement: (host: string) => `softmetal.state.placement.${subjectToken(host)}`,
  hostBmc: (host: string) => `softmetal.host.${subjectToken(host)}.bmc`,
  hostImage: (host: string) => `softmetal.host.${subjectToken(host)}.image`,
  hostPlacement: (host: string) => `softmetal.host.${subjectToken(host)}.placement`,
  hostSecrets: (host: string) => `softmetal.host.${subjectToken(host)}.secrets`,
  hostPower: (host: string) => `softmetal.host.${subjectToken(host)}.power`,
};

/** CloudEvents 1.0, structured JSON: the envelope of every message. Extensions are ignored. */
export const CloudEvent = z.object({
  specversion: z.literal('1.0'),
  id: z.string().min(1),
  source: z.string().min(1),
  type: z.string().min(1),
  time: z.string().optional(),
  datacontenttype: z.string().optional(),
  data: z.unknown().optional(),
});
export type CloudEvent = z.infer<typeof CloudEvent>;

export const eventType = (name: string): string => `dev.softmetal.${name}`;
