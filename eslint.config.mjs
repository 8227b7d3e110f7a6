import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';
import noImportCycles from './tools/no-import-cycles.mjs';

const tests = ['**/*.spec.ts', '**/*.test.ts', '**/*.fixture.ts'];

/** Apps never import apps, and pure libraries import only pure ones. `extra` is open to all. */
const boundaries = (...extra) => [
  'error',
  {
    depConstraints: [
      { sourceTag: 'app', onlyDependOnLibsWithTags: ['pure', 'adapter', ...extra] },
      { sourceTag: 'adapter', onlyDependOnLibsWithTags: ['pure', 'adapter', ...extra] },
      {
        sourceTag: 'pure',
        onlyDependOnLibsWithTags: ['pure', ...extra],
        bannedExternalImports: ['@nestjs/*', 'execa'],
      },
      { sourceTag: 'bench', onlyDependOnLibsWithTags: ['pure', 'adapter', 'rig'] },
      { sourceTag: 'rig', onlyDependOnLibsWithTags: [] },
    ],
    checkDynamicDependenciesExceptions: ['@softmetal/*'],
  },
];

const onlyIn = (folder, name) => ({ name, message: `Only ${folder} imports ${name}.` });
const nats = onlyIn('libs/bus', 'nats');
const kubernetes = onlyIn('apps/annotator', '@kubernetes/client-node');
const forbid = (...paths) => ({ 'no-restricted-imports': ['error', { paths }] });

export default defineConfig(
  { ignores: ['build', 'dist', '.nx'] },
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.strictTypeChecked],
    plugins: { '@nx': nx, softmetal: { rules: { 'no-import-cycles': noImportCycles } } },
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@nx/enforce-module-boundaries': boundaries(),
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
      // Nest declares its plain options as classes.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      'softmetal/no-import-cycles': 'error',
      eqeqeq: 'error',
      'no-restricted-syntax': [
        'error',
        {
          selector: 'ImportDeclaration[source.value="zod"] > ImportSpecifier[imported.name="z"]',
          message: "Write `import * as z from 'zod'`: this form bundles all of its locales.",
        },
      ],
      ...forbid(nats, kubernetes),
    },
  },
  { files: ['libs/bus/**/*.ts', 'bench/**/*.ts'], rules: forbid(kubernetes) },
  { files: ['apps/annotator/**/*.ts'], rules: forbid(nats) },
  {
    files: tests,
    extends: [typescript.configs.disableTypeChecked],
    rules: {
      '@nx/enforce-module-boundaries': boundaries('rig'),
      '@typescript-eslint/no-non-null-assertion': 'off',
      // Tests play other systems, with those systems' own clients.
      'no-restricted-imports': 'off',
    },
  },
);
