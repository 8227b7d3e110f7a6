/** An ESLint rule. The published ones skip imports of types, which tie two files together all the same. */
import { existsSync, readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import ts from 'typescript';

const resolveImport = (file, specifier) =>
  specifier.startsWith('.')
    ? [`${specifier}.ts`, `${specifier}.tsx`, `${specifier}/index.ts`]
        .map((path) => resolve(file, '..', path))
        .find((path) => existsSync(path))
    : undefined;

const cache = new Map();

function importsOf(file) {
  if (!cache.has(file)) {
    const { importedFiles } = ts.preProcessFile(readFileSync(file, 'utf8'));
    cache.set(
      file,
      importedFiles.flatMap(({ fileName }) => resolveImport(file, fileName) ?? []),
    );
  }
  return cache.get(file);
}

/** The shortest chain of imports from one file to another, if there is one. */
function chainBetween(from, to) {
  const chains = new Map([[from, [from]]]);
  for (const [file, chain] of chains) {
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return chains.get(to);
}

export default {
  create: (context) => ({
    ':matches(ImportDeclaration, ExportNamedDeclaration, ExportAllDeclaration)[source]'(node) {
      const imported = resolveImport(context.filename, node.source.value);
      const chain = imported && chainBetween(imported, context.filename);
      if (!chain) return;
      const files = chain.map((file) => relative(context.cwd, file)).join(' -> ');
      context.report({ node, message: `This import closes a cycle: ${files}.` });
    },
  }),
};
