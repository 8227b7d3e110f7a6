/**
 * Builds the projects that are named by their folders, or else every app. An app is bundled with its
 * packages into dist/<app>/main.mjs. Any other project becomes a module in build/, which is not shipped.
 */
import { existsSync } from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { basename } from 'node:path';
import { transformFile } from '@swc/core';
import { build, type BuildOptions, type Metafile, type Plugin } from 'esbuild';

/** Nest's injection reads decorator metadata, which swc emits and esbuild does not. */
const decoratorMetadata: Plugin = {
  name: 'decorator-metadata',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await transformFile(path)).code,
    }));
  },
};

/** Nest and ws require these only for features that we do not use. */
const optionalPeers = [
  '@fastify/static',
  '@fastify/view',
  '@grpc/*',
  '@nestjs/platform-express',
  '@nestjs/websockets',
  'amqp-connection-manager',
  'amqplib',
  'bufferutil',
  'class-transformer',
  'class-validator',
  'ioredis',
  'kafkajs',
  'mqtt',
  'utf-8-validate',
];

/** V8 keeps a bundle's source in memory, so less white space makes a smaller process. */
const lean = { minifyWhitespace: true, lineLimit: 200 };

const common: BuildOptions = {
  outExtension: { '.js': '.mjs' },
  bundle: true,
  splitting: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  tsconfig: 'tsconfig.base.json',
  plugins: [decoratorMetadata],
  logLevel: 'warning',
};

interface Manifest {
  name: string;
  version: string;
  license?: string;
  dependencies?: Record<string, string>;
}

const manifestIn = async (folder: string) =>
  JSON.parse(await readFile(`${folder}/package.json`, 'utf8')) as Manifest;

/** Returns the folder of the package that a file belongs to, unless the file is ours. */
const packageOf = (path: string) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0];

/** Keeps the app's package.json true, because `npm audit` and licence scanners go by it. */
async function checkDependencies(folder: string, { inputs }: Metafile): Promise<void> {
  const imported = Object.entries(inputs)
    .filter(([path]) => !packageOf(path))
    .flatMap(([, { imports }]) => imports.filter(({ path }) => !isBuiltin(path)))
    .flatMap(({ path }) => packageOf(path)?.replace(/.*node_modules\//, '') ?? []);
  const { dependencies = {} } = await manifestIn(folder);
  const missing = [...new Set(imported)].filter((name) => !(name in dependencies));
  if (missing.length === 0) return;
  throw new Error(
    `${folder} imports packages that it does not declare. Run: npm install --workspace ${folder} ${missing.join(' ')}`,
  );
}

/** Returns the licence and notice files of every package that has code in the bundle. */
async function noticesOf({ outputs }: Metafile): Promise<string> {
  const files = Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const notices = [...new Set(files.flatMap((path) => packageOf(path) ?? []))]
    .sort()
    .map(async (folder) => {
      const { name, version, license = 'see below' } = await manifestIn(folder);
      const names = (await readdir(folder)).filter((file) =>
        /^(licen[cs]e|notice|copying)/i.test(file),
      );
      const texts = await Promise.all(names.map((file) => readFile(`${folder}/${file}`, 'utf8')));
      return [`${name} ${version} (${license})`, ...texts].join('\n\n');
    });
  return (await Promise.all(notices)).join(`\n${'-'.repeat(80)}\n`);
}

async function bundleApp(folder: string): Promise<void> {
  const outdir = `dist/${basename(folder)}`;
  const { metafile } = await build({
    ...common,
    metafile: true,
    entryPoints: [`${folder}/src/main.ts`],
    outdir,
    external: optionalPeers,
    // Bundled CommonJS still calls require() for Node's own modules.
    banner: {
      js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
    },
    ...(['apps/bmc-gateway', 'apps/dashboard'].includes(folder) && lean),
  });
  await checkDependencies(folder, metafile);

  // Old chunks go last, so that a service which restarts during a build still finds its files.
  for (const name of await readdir(outdir)) {
    if (!(`${outdir}/${name}` in metafile.outputs)) await rm(`${outdir}/${name}`);
  }
  await writeFile(`${outdir}/THIRD-PARTY-NOTICES.txt`, await noticesOf(metafile));
}

/** The dashboard's pages run in a browser, so Vite bundles them. */
async function bundlePages(root: string): Promise<void> {
  await (await import('vite')).build({ root, logLevel: 'warn' });
}

function buildModule(folder: string): Promise<unknown> {
  const entryPoints = ['index', 'main']
    .map((name) => `${folder}/src/${name}.ts`)
    .filter(existsSync);
  return build({
    ...common,
    entryPoints,
    outdir: `build/${basename(folder)}`,
    packages: 'external',
  });
}

const named = process.argv.slice(2);
const folders = named.length > 0 ? named : (await readdir('apps')).map((app) => `apps/${app}`);
await Promise.all(
  folders.map((folder) => {
    if (folder === 'apps/pages') return bundlePages(folder);
    return folder.startsWith('apps/') ? bundleApp(folder) : buildModule(folder);
  }),
);
