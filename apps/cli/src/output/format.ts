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

/** Prints `data` as JSON or YAML if asked to, and otherwise what `forPeople` makes of it. */
export function printResult(
  data: object,
  { output }: OutputFlags,
  forPeople: (options: { wide: boolean }) => string | undefined,
): void {
  if (output === 'json') return print(JSON.stringify(data, undefined, 2));
  if (output === 'yaml') {
    // YAML 1.1 quotes "off" and all-digit MACs, which Python and kubectl would misread.
    return print(stringify(data, { version: '1.1', aliasDuplicateObjects: false }).trimEnd());
  }
  const text = forPeople({ wide: output === 'wide' });
  if (text !== undefined) print(text);
}
