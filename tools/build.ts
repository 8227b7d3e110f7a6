/** Bundles the apps named, or all, dependencies included, each into dist/<app>/main.mjs. */
import { readdir, rm } from 'node:fs/promises';
import { transformFile } from '@swc/core';
import { build, type Plugin } from 'esbuild';

/** Nest's injection reads decorator metadata, which swc emits and esbuild does not. */
const decoratorMetadata: Plugin = {
  name: 'decorator-metadata',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await transformFile(path)).code,
    }));
  },
};

/** Nest requires these only for features that we do not use. */
const optionalPeers = [
  '@fastify/static',
  '@fastify/view',
  '@grpc/*',
  '@nestjs/platform-express',
  '@nestjs/websockets',
  'amqp-connection-manager',
  'amqplib',
  'class-transformer',
  'class-validator',
  'ioredis',
  'kafkajs',
  'mqtt',
];

/** For the gateway, which runs on every host: V8 holds the whole source in memory. */
const lean = { minifyWhitespace: true, lineLimit: 200 };

async function bundle(app: string): Promise<void> {
  const { metafile } = await build({
    metafile: true,
    entryPoints: [`apps/${app}/src/main.ts`],
    outdir: `dist/${app}`,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    platform: 'node',
    target: 'node20',
    format: 'esm',
    tsconfig: 'tsconfig.base.json',
    external: optionalPeers,
    plugins: [decoratorMetadata],
    // Bundled CommonJS still calls require() for Node's own modules.
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
    },
    logLevel: 'warning',
    ...(app === 'bmc-gateway' && lean),
  });

  // Old chunks go last, so that a service which restarts during a build still finds its files.
  for (const name of await readdir(`dist/${app}`)) {
    if (!(`dist/${app}/${name}` in metafile.outputs)) await rm(`dist/${app}/${name}`);
  }
}

const named = process.argv.slice(2);
await Promise.all((named.length > 0 ? named : await readdir('apps')).map(bundle));
