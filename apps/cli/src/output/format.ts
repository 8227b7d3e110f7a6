import { Option } from 'commander';
import { stringify } from 'yaml';
import { print } from './terminal';

export interface OutputFlags {
  output?: 'wide' | 'json' | 'yaml';
}

export const outputOption = (): Option =>
  new Option('-o, --output <format>', 'more columns, or all fields').choices([
    'wide',
    'json',
    'yaml',
  ]);

export function serialized(data: object, format: 'json' | 'yaml'): string {
  if (format === 'json') return JSON.stringify(data, undefined, 2);
  // YAML 1.1 quotes "off" and all-digit MACs, which Python and kubectl would misread.
  return stringify(data, { version: '1.1', aliasDuplicateObjects: false }).trimEnd();
}

/** Prints `data` as JSON or YAML if asked to, and otherwise what `forPeople` makes of it. */
export function printResult(
  data: object,
  { output }: OutputFlags,
  forPeople: (options: { wide: boolean }) => string | undefined,
): void {
  if (output === 'json' || output === 'yaml') return print(serialized(data, output));
  const text = forPeople({ wide: output === 'wide' });
  if (text !== undefined) print(text);
}
