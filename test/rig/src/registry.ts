import { execa } from 'execa';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { eventually } from './eventually';
import { ensureBridge, testAddress } from './network';
import { cacheDir, scratchDir } from './paths';
import { freePort } from './ports';
import { spawn } from './process';

const IMAGES = join(cacheDir, 'images');

export interface TestRegistry {
  /** HOST:PORT, over plain HTTP. */
  address: string;
  /** Stores one of the images that scripts/images builds, as PATH:TAG. */
  push(image: string, as: string): Promise<void>;
  stop(): Promise<void>;
}

/** An image registry, on the address that test hosts reach. */
export async function startRegistry(): Promise<TestRegistry> {
  await ensureBridge();
  const dir = scratchDir();
  const address = `${testAddress}:${await freePort()}`;
  const config = join(dir, 'config.yml');
  const storage = { filesystem: { rootdirectory: dir } };
  await writeFile(config, JSON.stringify({ version: '0.1', http: { addr: address }, storage }));

  const server = spawn('docker-registry', ['serve', config]);
  await server.waitForOutput(/listening on/);
  await eventually(() => fetch(`http://${address}/v2/`));

  return {
    address,
    async push(image, as) {
      // With their digests kept, the layers are not compressed.
      await execa('skopeo', [
        ...['--insecure-policy', 'copy', '--preserve-digests', '--dest-tls-verify=false'],
        `containers-storage:[overlay@${IMAGES}/storage+${IMAGES}/run]localhost/${image}`,
        `docker://${address}/${as}`,
      ]);
    },
    async stop() {
      await server.stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
}
