/** Starts the benchmarks' own servers, each a process in the test host, and gives their origins. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { TestHost } from '@softmetal/rig';

async function start(host: TestHost, file: string, port: number, ...args: string[]) {
  const program = fileURLToPath(new URL(file, import.meta.url));
  await host
    .spawn(process.execPath, ['--import=tsx', program, host.address, String(port), ...args])
    .waitForOutput(/listening/);
  return `http://${host.address}:${port}`;
}

export async function startBareServer(
  host: TestHost,
  bodies: Record<string, string>,
): Promise<string> {
  const file = join(host.dir, 'bodies.json');
  await writeFile(file, JSON.stringify(bodies));
  return start(host, 'bare-server.ts', 8200, file);
}

export const startImageServer = (host: TestHost): Promise<string> =>
  start(host, 'image-server.ts', 8300);
