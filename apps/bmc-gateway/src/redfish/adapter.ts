import { FastifyAdapter } from '@nestjs/platform-fastify';

const MAX_BODY_BYTES = 64 * 1024;
const REQUEST_TIMEOUT_MS = 30_000;
const MAX_NAME_LENGTH = 512;

export function redfishAdapter(): FastifyAdapter {
  const adapter = new FastifyAdapter({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    // Never a redirect: clients turn a redirected write into a GET.
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_NAME_LENGTH },
  });
  adapter.getInstance().addHook('onRequest', (_request, reply, done) => {
    void reply.header('OData-Version', '4.0').header('Cache-Control', 'no-cache');
    done();
  });
  return adapter;
}
