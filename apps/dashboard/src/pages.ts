import { fileURLToPath } from 'node:url';
import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import sirv from 'sirv';

/** Serves the build of apps/pages. It holds no data, so it needs no token. Every view's URL gets the same page. */
@Injectable()
export class Pages {
  constructor({ httpAdapter }: HttpAdapterHost) {
    const folder = fileURLToPath(new URL('../pages', import.meta.url));
    const serve = sirv(folder, {
      // A rebuild under a running dashboard changes the files' names.
      dev: true,
      etag: true,
      single: true,
      // By default, a path with a dot in it would be taken for a file, but a host's name may have one.
      ignores: false,
    });
    httpAdapter.getInstance<FastifyInstance>().get('/*', (request, reply) => {
      serve(request.raw, reply.hijack().raw);
    });
  }
}
