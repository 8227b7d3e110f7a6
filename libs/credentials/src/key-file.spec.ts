import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseClusterKey, readClusterKey, readOrCreateClusterKey, rotateKeyFile } from './key-file';

test('all who make the key at once get the same one', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'key-'));
  const create = () => readOrCreateClusterKey(join(dir, 'cluster.key'));
  const keys = await Promise.all(Array.from({ length: 20 }, create));
  const files = readdirSync(dir);
  rmSync(dir, { recursive: true });
  expect(new Set(keys.map(({ id }) => id)).size).toBe(1);
  expect(files).toEqual(['cluster.key']);
});

test('all who rotate at once, or after a crash, add the same one version', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'key-'));
  const path = join(dir, 'cluster.key');
  const { id } = await readOrCreateClusterKey(path);
  const rotate = (version) => rotateKeyFile(path, version).then(() => readClusterKey(path));
  const keys = await Promise.all(Array.from({ length: 20 }, () => rotate(2)));
  writeFileSync(`${path}.3`, 'c'.repeat(44));
  const third = await rotate(3);
  const files = readdirSync(dir);
  rmSync(dir, { recursive: true });
  expect(new Set(keys.map((key) => `${key.id} ${key.version} ${key.newest.id}`)).size).toBe(1);
  expect([third.id, third.version, third.at(2).id]).toEqual([id, 3, keys[0].newest.id]);
  expect(files).toEqual(['cluster.key']);
});

test.each([
  ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['a byte-order mark', (text) => `\ufeff${text}`],
  ['blank lines and indentation', (text) => text.replaceAll('\n', ' \n\n  ')],
])('a key file with %s has the same keys', (_, saved) => {
  const text = `${'a'.repeat(44)}\nrotated: ${'b'.repeat(44)}\n`;
  const idsOf = (content) => parseClusterKey(content, 'key').versions.map(({ id }) => id);
  expect(idsOf(saved(text))).toEqual(idsOf(text));
});
