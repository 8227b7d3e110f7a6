import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

export default defineConfig({
  resolve: {
    alias: [
      {
        find: /^@softmetal\/(.*)/,
        replacement: fileURLToPath(new URL('../../libs/$1/src/index.ts', import.meta.url)),
      },
    ],
  },
  build: {
    outDir: '../../dist/pages',
    emptyOutDir: true,
    // noVNC awaits at its top level.
    target: 'es2022',
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
    license: { fileName: 'THIRD-PARTY-NOTICES.txt' },
    rollupOptions: {
      onwarn(warning, warn) {
        // These are about the libraries' comments, and their marks for React's server components.
        if (
          !['MODULE_LEVEL_DIRECTIVE', 'SOURCEMAP_ERROR', 'INVALID_ANNOTATION'].includes(
            warning.code ?? '',
          )
        )
          warn(warning);
      },
    },
  },
  // `npx vite` in this folder serves the sources, with the API of a running `softmetal up`.
  server: { proxy: { '/api': { target: 'http://127.0.0.1:8480', ws: true } } },
});
