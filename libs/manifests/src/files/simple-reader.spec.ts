import fc from 'fast-check';
import { stringify } from 'yaml';
import { FLEET, VINO } from '../manifests.fixture';
import { Findings } from '../problem';
import { parseDocuments } from './parse';
import { readSimply } from './simple-document';

const pathsIn = (value, path = []) => [
  path,
  [...path, 'absent', 0],
  ...(value && typeof value === 'object' ? Object.entries(value) : []).flatMap(([key, item]) =>
    pathsIn(item, [...path, Array.isArray(value) ? Number(key) : key]),
  ),
];

const account = ({ value, locate }) => JSON.stringify([value, pathsIn(value).map(locate)]);

/** Whether it was read simply. If so, the parser must agree on every value and every place. */
function isReadAlike(text) {
  const simple = readSimply(text, 'f');
  if (!('value' in simple)) return false;
  const findings = new Findings();
  const parsed = parseDocuments(text, 'f', findings);
  expect([findings.errors, parsed.map(account)]).toEqual([[], [account(simple)]]);
  return true;
}

const asPrinted = (value) => stringify(value, { version: '1.1', aliasDuplicateObjects: false });
const LONG = 'turn on hardware virtualisation, and load kvm_intel or kvm_amd '.repeat(3).trim();
const PRINTED = {
  items: [
    {
      labels: { 'kubernetes.io/os': 'linux', on: 'off', 7: '' },
      cells: [{ cores: [[0, 2], [1]], hugepages: {} }],
      macs: ['06:42:42:00:00:00', 'fe80::1'],
      checks: [{ detail: `a: "${LONG}"`, remedy: LONG }, { detail: 'two\nlines\n' }, "it's é"],
    },
  ],
};

test.each([
  asPrinted(PRINTED),
  JSON.stringify(PRINTED),
  JSON.stringify(PRINTED, null, 2),
  stringify(PRINTED, { indentSeq: false, singleQuote: true }),
  '# hosts\n\na: [[0, 1], { b: c d, e: ~ }] # two\nf:\n\n  # none\ng: 012',
  '- a: |+\n  \n',
  FLEET,
])('reads what is usual (%#)', (text) => expect(isReadAlike(text)).toBe(true));

test.each([
  'a: 1\na: 2',
  '{"a": 1, "\\u0061": 2}',
  'a: &x 1\nb: *x',
  'a: !!str 1',
  '<<: { a: 1 }',
  '{"__proto__": {}}',
  'a: 1\n---\nb: 2',
  'a: 1\n... b: 2',
  'null: 1',
  'a: "\\ufffd"',
  'a:\n\tb: 1',
  'a: b: c',
  'a:\n    b: 1\n  c: 2',
  `${'k'.repeat(1100)}: 1`,
  `${'- '.repeat(100)}a`,
  'a',
  '',
])('leaves the rest to the parser (%#)', (text) => expect(isReadAlike(text)).toBe(false));

describe('whatever it reads, the parser reads alike', () => {
  const numRuns = 1000;
  const piece = fc.constantFrom(
    ...'\n\n\n   -:,[]{}#&*!|>\'"%@`?~\\\ta1é',
    ...[': ', '- ', ' #', '\n  ', '\n    ', 'a: ', 'b:\n', 'null', '...', '---', '<<', '|+', '>2'],
  );
  const pieces = (maxLength) => fc.array(piece, { maxLength }).map((all) => all.join(''));
  const { collection } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(pieces(4), fc.nat(), fc.constant(LONG)),
      tie('collection'),
    ),
    collection: fc.oneof(
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.oneof(pieces(2), fc.constantFrom('a', 'b')), tie('value'), { maxKeys: 3 }),
    ),
  }));
  const printed = fc
    .tuple(
      collection,
      fc.constantFrom(
        asPrinted,
        (value) => stringify(value, { indentSeq: false, lineWidth: 30 }),
        (value) => stringify(value, { collectionStyle: 'flow' }),
        (value) => JSON.stringify(value, null, 1),
      ),
    )
    .map(([value, print]) => print(value));
  const damaged = fc
    .tuple(fc.oneof(printed, fc.constantFrom(FLEET, VINO)), fc.nat(), fc.nat(3), pieces(2))
    .map(([text, n, cut, insert]) => {
      const at = n % text.length;
      return text.slice(0, at) + insert + text.slice(at + cut);
    });

  test.each([
    ['printed', printed],
    ['damaged', damaged],
    ['random', pieces(8).map((text) => `a: ${text}`)],
  ])('%s text', (_, texts) => {
    let read = 0;
    const property = fc.property(texts, (text) => void (read += Number(isReadAlike(text))));
    fc.assert(property, { seed: 8, numRuns });
    expect(read).toBeGreaterThan(numRuns / 20);
  });
});
