import fc from 'fast-check';
import { parse, stringify } from 'yaml';
import { ManifestError, readHostsFile, readManifestValue } from '../index';
import { after, errorsOf, FLEET, fleetOf, read, VINO } from '../manifests.fixture';

const object = parse(FLEET);
const utf16 = (text) => Buffer.from(text, 'utf16le');
const withPassword = (typed) => FLEET.replace('hunter2', () => typed);

test.each([
  ['a byte-order mark', Buffer.from(`\uFEFF${FLEET}`)],
  ['UTF-16LE', utf16(`\uFEFF${FLEET}`)],
  ['UTF-16BE', utf16(`\uFEFF${FLEET}`).swap16()],
  ['UTF-16 without a mark', utf16(FLEET)],
  ['a Latin-1 comment', Buffer.from(`# café\n${FLEET}`, 'latin1')],
  ['CRLF', FLEET.replaceAll('\n', '\r\n')],
  ['empty documents', `---\n# none\n---\n${FLEET}---\n`],
  ['JSON with tabs', JSON.stringify(object, null, '\t')],
  ['a List', stringify({ apiVersion: 'v1', kind: 'List', items: [object] })],
  ['bare items', stringify({ items: [object] })],
  ['a bare list', JSON.stringify([object])],
  ['merge keys', FLEET.replace('vcpus: 4', '<<: [&a { vcpus: 4, replicas: 9 }, { vcpus: 5 }, *a]')],
  ['numbers in quotes', FLEET.replace('vcpus: 4', 'vcpus: "4"')],
  ['empty fields', after(FLEET, 'vcpus', 'perHost:', 'disks: ~', 'firmware: null')],
  ["kubectl's off", after(FLEET, 'vcpus', 'power: false')],
  ['a MAC with dashes', FLEET.replace('06:42:42:00:00:00', '06-42-42-00-00-00')],
  [
    'what kubectl adds',
    after(
      `${FLEET}status: { phase: Ready }\n`,
      'name: lab',
      'uid: 1',
      'managedFields: [{ manager: kubectl }]',
      'annotations: { kubectl.kubernetes.io/last-applied-configuration: hunter2 }',
    ),
  ],
])('%s gives the same fleet as a clean file', (_, content) => {
  expect(fleetOf(content)).toStrictEqual(fleetOf(FLEET));
});

test.each(['012345', '1e3', '1.10', '0x1F', 'True', 'no', '2021-03-04', '.inf'])(
  'the password %s is taken as typed',
  (typed) => expect(fleetOf(withPassword(typed)).spec.bmc.credentials.password).toBe(typed),
);

const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);

test.each([
  [after(FLEET, 'vcpus', 'vcpus: 2'), /^f.yaml:19:7: spec.machineSets\[0\].vcpus: is given twice/],
  [FLEET.replace('  name: lab', '\tname: lab'), /^f.yaml:4:1: a tab .* spaces/],
  [FLEET.replace('  name: lab', '\u00a0\u00a0name: lab'), /^f.yaml:4:1: .*no-break/m],
  [FLEET.replace('lab', '{{ name }}'), /^f.yaml:4:\d+: .*render it first/m],
  [Buffer.from(withPassword('café'), 'latin1'), /^f.yaml:10:17: .*password: .*UTF-8/],
  ['a: &a [*a]', /^f.yaml:1:8: a\[0\]: .*no anchor/m],
  [FLEET.replaceAll(': ', ':\u00a0'), /^f.yaml:1:1: has no-break spaces/],
  [`\`\`\`yaml\n${FLEET}\`\`\``, /^f.yaml:1:1: is a Markdown code fence/],
  [['a0: &a0 x', ...bomb].join('\n'), /fewer aliases/],
  ['['.repeat(100) + ']'.repeat(100), /nested/],
  ['['.repeat(20_000) + ']'.repeat(20_000), /nested/],
  [' '.repeat(17 * 2 ** 20), /larger than 16 MiB/],
  [Buffer.from([0x7f, 0x45, 0, 0]), /is not text/],
  ['', /^f.yaml: no Fleet or Vino found/],
])('unreadable file %#', (content, expected) => {
  expect(errorsOf(content).join('\n')).toMatch(expected);
});

test.each([
  ...[
    '*s3cr3t',
    '&s3cr3t',
    '!s3cr3t',
    '|s3cr3t',
    '@s3cr3t',
    '"s3cr3t',
    's3cr3t: x',
    '[s3cr3t]',
  ].map(withPassword),
  withPassword('s3cr3t'.repeat(4)),
  ...['admin:s3cr3t', '{ password:s3cr3t }', '{ password: a,s3cr3t }'].map((value) =>
    FLEET.replace(/credentials:\n.*\n.*/, `credentials: ${value}`),
  ),
])('a mistyped password is refused and not repeated (%#)', (content) => {
  expect(errorsOf(content).join()).not.toContain('s3cr3t');
});

describe('any input', () => {
  const options = { seed: 2, numRuns: 500 };
  const attempt = (action) => {
    try {
      return action();
    } catch (error) {
      expect(error).toBeInstanceOf(ManifestError);
      return undefined;
    }
  };
  const piece = fc.oneof(
    fc.string({ maxLength: 3 }),
    fc.constantFrom('\n', '? ', ': ', '- ', '<<: ', '---\n', '[a: b]'),
  );
  const damaged = fc
    .tuple(fc.constantFrom(FLEET, VINO), fc.nat(FLEET.length), fc.nat(8), piece)
    .map(([text, at, cut, insert]) => text.slice(0, at) + insert + text.slice(at + cut));
  const replaced = fc
    .tuple(fc.constantFrom(FLEET, VINO), fc.nat(20), fc.jsonValue({ maxDepth: 2 }))
    .map(([text, line, value]) =>
      text
        .split('\n')
        .map((old, n) =>
          n === line ? old.replace(/:.*/, () => `: ${JSON.stringify(value)}`) : old,
        )
        .join('\n'),
    );

  test('is refused with a ManifestError, or gives fleets that parse to themselves', () => {
    const property = fc.property(fc.oneof(fc.uint8Array(), damaged, replaced), (content) => {
      attempt(() => readHostsFile({ name: 'h', content }));
      for (const { fleet } of attempt(() => read(content))?.fleets ?? []) {
        expect(fleetOf(stringify(fleet))).toEqual(fleet);
        expect(readManifestValue(JSON.parse(JSON.stringify(fleet)), 'v').fleets[0].fleet).toEqual(
          fleet,
        );
      }
    });
    fc.assert(property, { ...options, numRuns: 1500 });
  });

  test('given as a value is refused with a ManifestError', () => {
    const property = fc.property(fc.jsonValue(), (value) => {
      expect(() => readManifestValue({ ...object, spec: value }, 'v')).toThrow(ManifestError);
      expect(() => readManifestValue(value, 'v')).toThrow(ManifestError);
    });
    fc.assert(property, options);
  });
});
