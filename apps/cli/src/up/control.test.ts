import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isRunning } from './control';

test('asking whether up runs leaves no file open', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'softmetal-control-'));
  const openFiles = () => readdirSync('/proc/self/fd').length;
  try {
    const before = openFiles();
    for (let asked = 0; asked < 100; asked++) expect(await isRunning(folder)).toBe(false);
    // The test runner opens a few files of its own.
    expect(openFiles() - before).toBeLessThan(10);
  } finally {
    rmSync(folder, { recursive: true });
  }
});
