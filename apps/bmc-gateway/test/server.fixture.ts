import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';

/** A server on loopback. A route is a body, or a request handler. */
export async function serve(routes, tls = undefined) {
  const requests = [];
  const handle = (request, response) => {
    requests.push({ url: request.url, authorization: request.headers.authorization });
    const route = routes[request.url.split('?')[0]];
    if (typeof route === 'function') route(request, response);
    else response.writeHead(route ? 200 : 404).end(route);
  };
  const server = tls ? createTlsServer(tls, handle) : createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    requests,
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
