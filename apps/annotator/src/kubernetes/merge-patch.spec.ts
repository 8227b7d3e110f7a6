import fc from 'fast-check';
import { mergePatch } from './merge-patch';

test.each([
  ['nothing differs', { a: { b: 1, theirs: 2 } }, { a: { b: 1 } }, undefined, undefined],
  ['a value differs', { a: { b: 1, c: 1 } }, { a: { b: 2, c: 1 } }, undefined, { a: { b: 2 } }],
  ['a key must go', { a: 1 }, { a: undefined, b: undefined }, undefined, { a: null }],
  ['a key of ours is dropped', { a: 1, theirs: 2 }, {}, { a: 1 }, { a: null }],
  ['a list is as stored', { a: [{ b: 1 }] }, { a: [{ b: 1, c: undefined }] }, {}, undefined],
  ['a list differs', { a: [1, 2] }, { a: [1] }, {}, { a: [1] }],
  ['a key is inherited', {}, { constructor: undefined }, {}, undefined],
])('%s', (_, found, wanted, written, patch) => {
  expect(mergePatch(found, wanted, written)).toEqual(patch);
});

/** RFC 7386, section 2. */
function applied(target, patch) {
  if (typeof patch !== 'object') return patch;
  const result = typeof target === 'object' ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) Reflect.deleteProperty(result, key);
    else result[key] = applied(result[key], value);
  }
  return result;
}

test('one patch turns what we wrote into what we want', () => {
  const mapping = (value) =>
    fc.dictionary(fc.constantFrom('a', 'b', 'c'), value, { noNullPrototype: true });
  const tree = mapping(fc.oneof(fc.nat(2), mapping(fc.oneof(fc.nat(2), mapping(fc.nat(2))))));
  const converges = fc.property(tree, tree, (written, wanted) => {
    const result = applied(written, mergePatch(written, wanted, written) ?? {});
    expect(result).toEqual(wanted);
    expect(mergePatch(result, wanted, wanted)).toBeUndefined();
  });
  fc.assert(converges, { seed: 1 });
});
