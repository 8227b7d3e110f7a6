/**
 * Writes the parts of the manual that come from the code: the fields of a Fleet, the quirks and vendors,
 * and the commands from the help of the last build. With --check, it names the pages that are out of date.
 */
import { readFile, writeFile } from 'node:fs/promises';
import { execa } from 'execa';
import { format, resolveConfig } from 'prettier';
import * as z from 'zod';
import {
  FleetSpec,
  listQuirks,
  MACHINE_SET_FIELDS,
  MachineSet,
  MODES_OF,
  NETWORK_FIELDS,
  NetworkFields,
  type Applies,
  type FieldRule,
} from '@softmetal/contracts';
import { descriptionOf, layersOf } from '@softmetal/manifests';
import { VENDORS } from '@softmetal/quirks';

const code = (text: unknown): string => `\`${String(text)}\``;

const table = (head: string[], rows: string[][]): string =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

/** Returns a row for each field, followed by the rows of the fields within it. */
function fieldRows(object: z.ZodObject, skip: string[] = [], prefix = ''): string[][] {
  return Object.entries<z.core.$ZodType>(object.shape).flatMap(([name, field]) => {
    const layers = layersOf(field);
    const outer = layers.at(-1);
    const inner = outer instanceof z.ZodArray ? layersOf(outer.element).at(-1) : outer;
    const notes = [
      !z.safeParse(field, undefined).success && '**Required.**',
      descriptionOf(layers),
      inner instanceof z.ZodEnum && `Values: ${inner.options.map(code).join(', ')}.`,
    ];
    const path = prefix + name + (outer instanceof z.ZodArray ? '[]' : '');
    const nested =
      inner instanceof z.ZodObject && !skip.includes(name) ? fieldRows(inner, [], `${path}.`) : [];
    return [[code(path), notes.filter(Boolean).join(' ')], ...nested];
  });
}

function modesOf(path = ''): string {
  const [, modes] =
    Object.entries(MODES_OF).find(([field]) => path.match(/\w+/)?.[0] === field) ?? [];
  return modes?.join(', ') ?? 'all';
}

const WHEN: Record<Applies, string> = {
  atOnce: 'At once',
  atNextStart: 'At the next start',
  toNewMachines: 'To new machines only',
  never: 'Never',
};

/** Fields with the same rule share a row. */
function changeTable(title: string, rules: Record<string, FieldRule>): string {
  const rows = Object.entries(WHEN).flatMap(([applies, when]) => {
    const fieldsByNote = new Map<string, string[]>();
    for (const [field, { note = '', ...rule }] of Object.entries(rules)) {
      if (rule.applies === applies)
        fieldsByNote.set(note, [...(fieldsByNote.get(note) ?? []), code(field)]);
    }
    return [...fieldsByNote].map(([note, fields]) => [fields.join(', '), when, note]);
  });
  return table([title, 'A change applies', 'Note'], rows);
}

/** Returns a command's help as a section, followed by the sections of its subcommands. */
async function helpOf(words: string[]): Promise<string> {
  const { stdout } = await execa('bin/softmetal', [...words, '--help']);
  const [, ...groups] = stdout
    .split('\n\n')
    .filter((group) => !/^(.*Options|Arguments|Examples|On its own):/.test(group));
  const names = groups
    .flatMap((group) => group.match(/(?<=^ {2})[a-z][\w-]*/gm) ?? [])
    .filter((name) => name !== 'help');
  const heading = `${words.length > 1 ? '###' : '##'} ${['softmetal', ...words].join(' ')}`;
  const below = await Promise.all(names.map((name) => helpOf([...words, name])));
  return [`${heading}\n\n\`\`\`text\n${stdout}\n\`\`\``, ...below].join('\n\n');
}

const pages: Record<string, Record<string, string>> = {
  'docs/reference/commands.md': { commands: await helpOf([]) },
  'docs/reference/quirks.md': {
    quirks: table(
      ['Quirk', 'Seen on', 'Behaviour', 'Handled since', 'Source'],
      listQuirks().map(({ name, seenOn, behaviour, handledBy = '', source }) => [
        code(name),
        seenOn,
        behaviour,
        handledBy,
        source.replaceAll('_', '\\_'),
      ]),
    ),
    vendors: table(
      [
        'Vendor',
        'Manufacturer and model',
        'System',
        'Manager',
        'CD and USB',
        'Metal3',
        'Usual quirks',
      ],
      Object.entries(VENDORS).flatMap(([name, vendor]) => {
        if (!vendor) return [];
        const { manufacturer, product, ids, media, metal3 = {}, quirks } = vendor;
        const lists = [Object.values(media), Object.values(metal3), quirks].map((each) =>
          each.map(code).join(', '),
        );
        return [
          [
            code(name),
            `${manufacturer} ${product}`,
            code(ids.Systems),
            code(ids.Managers),
            ...lists,
          ],
        ];
      }),
    ),
  },
  'docs/reference/fleet.md': {
    spec: table(['Field', 'Meaning'], fieldRows(FleetSpec, ['networks', 'machineSets'])),
    networks: table(
      ['Field', 'Modes', 'Meaning'],
      fieldRows(NetworkFields).map(([path = '', meaning = '']) => [path, modesOf(path), meaning]),
    ),
    sets: table(['Field', 'Meaning'], fieldRows(MachineSet)),
    changes: `${changeTable('Field of a set', MACHINE_SET_FIELDS)}\n\n${changeTable('Field of a network', NETWORK_FIELDS)}`,
  },
};

for (const [path, parts] of Object.entries(pages)) {
  const before = await readFile(path, 'utf8');
  const filled = before.replace(
    /(<!-- `npm run generate` writes this part: (\w+) -->)[^]*?(<!-- End of the generated part -->)/g,
    (_, start: string, name: string, end: string) => [start, parts[name], end].join('\n\n'),
  );
  const after = await format(filled, { ...(await resolveConfig(path)), filepath: path });
  if (!process.argv.includes('--check')) await writeFile(path, after);
  else if (after !== before) console.log(`${path} is out of date: run "npm run generate"`);
}
