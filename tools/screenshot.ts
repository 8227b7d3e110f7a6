/** Writes the README's picture: the dashboard of `npm run demo`. Run it with `npm run screenshot`. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { chromium } from 'playwright-core';

const env = { SOFTMETAL_STATE_DIR: await mkdtemp(join(tmpdir(), 'softmetal-')) };
const softmetal = execa({ env });
const { stdout: executablePath } = await execa`sh -c ${'command -v chromium'}`;
const browser = await chromium.launch({ executablePath });
try {
  await softmetal`bin/softmetal up --detach --simulate 4 -f examples/demo.yaml`;
  await softmetal`bin/softmetal fault add demo-dell-0 --on power --status 503`;
  const { stdout } = await softmetal`bin/softmetal get dashboard`;
  const page = await browser.newPage({
    viewport: { width: 1400, height: 1010 },
    colorScheme: 'dark',
  });
  await page.goto(/http\S+/.exec(stdout)?.[0] ?? '');
  await page.getByRole('region', { name: 'Cell 1' }).nth(1).waitFor();
  await page.screenshot({ path: 'docs/dashboard.png' });
} finally {
  await browser.close();
  await softmetal`bin/softmetal down`;
  await rm(env.SOFTMETAL_STATE_DIR, { recursive: true });
}
