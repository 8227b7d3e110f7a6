import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { eventually, freePort } from '@softmetal/rig';
import { listenTcp } from './listeners';

test('a port turns away connections beyond its limit, until one ends', async () => {
  const address = { host: '127.0.0.1', port: await freePort(), maxConnections: 1 };
  const close = await listenTcp(
    address,
    (socket) => socket.resume().write('in'),
    () => undefined,
  );
  try {
    const first = connect(address);
    await once(first, 'data');
    expect(await text(connect(address))).toBe('');
    first.end();
    await eventually(async () => expect(await text(connect(address).end())).toBe('in'));
  } finally {
    close();
  }
});
