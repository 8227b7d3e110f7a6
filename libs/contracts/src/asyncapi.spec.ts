import { readFileSync } from 'node:fs';
import { asyncApiDocument } from './asyncapi';

const text = JSON.stringify(asyncApiDocument());

test('docs/asyncapi.json is current: `npm run generate` writes it', () => {
  expect(JSON.parse(readFileSync('docs/asyncapi.json', 'utf8'))).toEqual(JSON.parse(text));
});

test('every reference leads somewhere', () => {
  const references = [...text.matchAll(/"\$ref":"#\/([^"]+)"/g)].map(([, path]) => path.split('/'));
  expect(references.length).toBeGreaterThan(20);
  for (const path of references) expect(JSON.parse(text)).toHaveProperty(path);
});
