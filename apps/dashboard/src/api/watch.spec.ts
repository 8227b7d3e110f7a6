import { EventEmitter, once } from 'node:events';
import { createServer, get } from 'node:http';
import { ChangeLog } from './change-log';
import { streamChanges } from './watch';

test('a watcher that has stopped reading holds up no other, and has little kept for it', async () => {
  const log = new ChangeLog();
  const mirror = Object.assign(new EventEmitter(), { log, isCurrent: true, follow: () => () => 0 });
  const responses = [];
  const server = createServer((_, response) => {
    responses.push(response);
    void streamChanges(mirror, { caller: { readOnly: false }, since: '' }, response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const watch = async () =>
    (await once(get(`http://127.0.0.1:${server.address().port}`), 'response'))[0].on(
      'error',
      () => 0,
    );
  const [stalled, reading] = [await watch(), await watch()];
  const receive = (stream, round) =>
    new Promise((resolve) => {
      let tail = '';
      stream.on('data', function read(chunk) {
        tail = (tail + chunk).slice(-200);
        if (tail.includes(`round ${round}"`)) resolve(stream.off('data', read));
      });
    });

  for (let round = 0; round < 40; round++) {
    log.replace('status', [['cluster', { problem: `${'x'.repeat(2 ** 19)} round ${round}` }]]);
    mirror.emit('changed');
    await receive(reading, round);
  }
  expect(responses[0].writableNeedDrain).toBe(true);
  expect(responses[0].writableLength).toBeLessThan(2 ** 20);
  await receive(stalled, 39);
  server.close().closeAllConnections();
});
