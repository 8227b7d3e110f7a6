import fc from 'fast-check';
import { buildXml, editXml, parseXml } from './element';

const awkward = ['&', ';', '#', 'amp;', 'lt;', '&amp;', '&#38;', '&#x26;', '&nbsp;', '<', '>', '"'];
const text = fc.string({
  unit: fc.constantFrom(...awkward, "'", ']]>', '<!--', ' ', '\n', '\r', '\t', 'a', 'é', '😀'),
});

test('any text survives building, editing and parsing', () => {
  fc.assert(
    fc.property(text, (value) => {
      const built = buildXml({
        root: { '@a': value, leaf: value, mixed: { '@b': 1, '#': value } },
      });
      const edited = editXml(built, (root) => {
        root.setAttribute('set', value);
        root.append({ appended: [{ '@a': value, '#': value }], replaced: 'old' });
        root.child('replaced')!.setText(value);
      });
      const root = parseXml(editXml(edited, () => {}));

      const found = [
        root.attribute('a'),
        root.attribute('set'),
        root.child('appended')!.attribute('a'),
        ...root.children().map((child) => child.text),
      ];
      expect(found).toEqual(Array(7).fill(value));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('text that looks like an entity is escaped', () => {
  expect(buildXml({ a: { '@b': '&lt;\n', '#': '&#38;' } })).toBe(
    '<a b="&amp;lt;&#10;">&amp;#38;</a>',
  );
});

test.each(['\0', '\x1b', '\ud800'])('%j, which XML cannot hold, is refused', (character) => {
  expect(() => buildXml({ a: character })).toThrow(RangeError);
});

test('what is undefined is left out, and what is empty or zero is not', () => {
  const document = {
    a: { '@no': undefined, '@n': 0, no: undefined, b: [{}, undefined, 0], c: [] },
  };
  expect(buildXml(document)).toBe('<a n="0"><b/><b>0</b></a>');
});

test('an edit changes only what it names', () => {
  const rest = '<!-- note --><q:arg xmlns:q="urn:q" q:value="&amp;amp;"/><![CDATA[&amp;]]>';
  const edited = editXml(`<d id="1"><os><boot dev="hd"/></os>${rest}</d>`, (root) => {
    root.setAttribute('id', undefined);
    root.child('os')!.child('boot')!.remove();
    root.child('os')!.append({ boot: [{ '@dev': 'network' }, { '@dev': 'hd' }] });
  });
  expect(edited).toBe(`<d><os><boot dev="network"/><boot dev="hd"/></os>${rest}</d>`);
});

test.each([
  ['a prefix', { 'x:mark': { '@xmlns:x': 'urn:ours', 'x:port': 623 } }],
  ['a prefix on the top element only', { 'x:mark': { '@xmlns:x': 'urn:ours', port: 623 } }],
  ['a default namespace', { mark: { '@xmlns': 'urn:ours', port: 623 } }],
])('metadata with %s is found by its namespace', (_, ours) => {
  const theirs = { 'y:mark': { '@xmlns:y': 'urn:theirs', 'y:port': 1 } };
  const metadata = parseXml(buildXml({ metadata: { ...theirs, ...ours } }));

  expect(metadata.child('mark', 'urn:ours')!.child('port')!.text).toBe('623');
  expect(metadata.child('mark')).toBeUndefined();
  expect(parseXml(metadata.child('mark', 'urn:ours')!.toXml()).namespace).toBe('urn:ours');
});

test('text that is not XML is refused', () => {
  expect(() => parseXml('{"a": 1}')).toThrow(SyntaxError);
});
