import fc from 'fast-check';
import { subjects, subjectToken } from './subjects';

test('a host with dots in its name is one token', () => {
  expect(subjects.placement('hv1.example.com')).toBe('softmetal.state.placement.hv1_example_com');
});

test('any name is a token that holds no wildcard, and is no other name’s', () => {
  const name = fc.string({ unit: fc.constantFrom(...'a5f._=*> é'), minLength: 1, maxLength: 4 });
  const property = fc.property(fc.uniqueArray(name, { minLength: 50 }), (names) => {
    const tokens = names.map(subjectToken);
    for (const token of tokens) expect(token).toMatch(/^[\w=-]+$/);
    expect(new Set(tokens).size).toBe(names.length);
  });
  fc.assert(property, { seed: 1 });
});
