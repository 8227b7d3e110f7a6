import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readOrCreateClusterKey } from './key-file';

test('all who make the key at once get the same one', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'key-'));
  const create = () => readOrCreateClusterKey(join(dir, 'cluster.key'));
  const keys = await Promise.all(Array.from({ length: 20 }, create));
  const files = readdirSync(dir);
  rmSync(dir, { recursive: true });
  expect(new Set(keys.map(({ id }) => id)).size).toBe(1);
  expect(files).toEqual(['cluster.key']);
});
