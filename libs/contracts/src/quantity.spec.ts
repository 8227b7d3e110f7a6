import { formatMebibytes, mebibytes, parseQuantity } from './quantity';

test.each([
  ['8Gi', 8 * 2 ** 30],
  ['8 GiB', 8 * 2 ** 30],
  ['20GB', 20e9],
  ['.5Mi', 2 ** 19],
  ['1k', 1000],
  ['1.1G', 1.1e9],
  ['8.3G', 8.3e9],
  ['2.007M', 2_007_000],
  ...['8', '8m', '8gi', '-1Gi', '1,5Gi', '99Pi', ''].map((text) => [text, undefined]),
])('%j is %p bytes', (text, bytes) => expect(parseQuantity(text)).toBe(bytes));

test('MiB are rounded up, and printed in the largest whole unit', () => {
  expect(mebibytes('1G')).toBe(954);
  expect([0, 1536, 2048].map(formatMebibytes)).toEqual(['0Mi', '1536Mi', '2Gi']);
});
