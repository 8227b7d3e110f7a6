import { InvalidArgumentError, Option } from 'commander';
import type { LabelSelector } from '@softmetal/contracts';

type Term = NonNullable<LabelSelector['matchExpressions']>[number];

const KEY = String.raw`([\w./-]+)`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALITY = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*([^\s=!(),]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([^()]+)\)$`);

function parseTerm(text: string): Term {
  const [, not, present] = PRESENCE.exec(text) ?? [];
  if (present) return { key: present, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, relation, list = ''] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (!key) {
    throw new InvalidArgumentError(
      `${JSON.stringify(text)} is none of KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY and !KEY.`,
    );
  }
  const operator = relation === '!=' || relation === 'notin' ? 'NotIn' : 'In';
  return { key, operator, values: list.split(',').map((value) => value.trim()) };
}

/** kubectl's syntax. Commas outside brackets separate the terms. */
export function parseSelector(text: string): LabelSelector {
  const terms = text.trim() === '' ? [] : text.split(/,(?![^(]*\))/);
  return { matchExpressions: terms.map((term) => parseTerm(term.trim())) };
}

export const selectorOption = (): Option =>
  new Option(
    '-l, --selector <labels>',
    'only those with these labels: role=worker,rack!=r1',
  ).argParser(parseSelector);
