import { page } from './page';

function walk(items, limit, keyOf) {
  const pages = [page(items, keyOf, { limit })];
  while (pages.at(-1).continue)
    pages.push(page(items, keyOf, { limit, continue: pages.at(-1).continue }));
  return pages.map((each) => each.items.map(keyOf));
}

test('pages hold every item once, with numbers in their order', () => {
  expect(walk(['w-10', 'w-2', 'w-02', 'a', 'w-1'], 2, (name) => name)).toEqual([
    ['a', 'w-1'],
    ['w-02', 'w-2'],
    ['w-10'],
  ]);
});

test('a page ends before it outgrows a message', () => {
  const items = ['a', 'b', 'c'].map((name) => ({ name, bulk: 'x'.repeat(300_000) }));
  expect(walk(items, 500, ({ name }) => name)).toEqual([['a', 'b'], ['c']]);
});
