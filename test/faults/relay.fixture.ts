import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Calls `take` with each whole operation of NATS's client protocol, and with its first line. */
function onOperations(socket, take) {
  let pending = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    for (let end; (end = pending.indexOf('\r\n')) >= 0;) {
      const words = pending.toString('latin1', 0, end).split(' ');
      const length = end + 2 + (/^H?(PUB|MSG)$/.test(words[0]) ? Number(words.at(-1)) + 2 : 0);
      if (pending.length < length) return;
      take(pending.subarray(0, length), words);
      pending = pending.subarray(length);
    }
  });
}

/** Stands between one scheduler and the real NATS, and changes nothing but when a commit arrives. */
export async function startRelay(nodes, first) {
  let turn = first;
  let trap;
  const sockets = new Set();

  const server = createServer({ noDelay: true }, (client) => {
    const { address: host, port } = nodes[turn++ % nodes.length];
    const upstream = connect({ host, port, noDelay: true });
    onOperations(client, (bytes, [verb, subject, replyTo]) => {
      const isCommit = verb.endsWith('PUB') && subject.startsWith('softmetal.state.placement.');
      if (trap && !trap.held && isCommit) trap.held = { upstream, replyTo, queue: [] };
      // All that follows waits behind it, as on a slow link.
      if (trap?.held?.upstream === upstream && !trap.released) trap.held.queue.push(bytes);
      else upstream.write(bytes);
    });
    onOperations(upstream, (bytes, [, subject]) => {
      if (trap?.held && subject === trap.held.replyTo)
        trap.answer = JSON.parse(bytes.subarray(bytes.indexOf('{')).toString());
      client.write(bytes);
    });
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.on('error', () => undefined).on('close', () => to.destroy());
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `nats://127.0.0.1:${server.address().port}`,
    /** `held` is set once the next commit has come, and `answer` once NATS has judged it. */
    holdNextCommit() {
      const next = {
        release() {
          next.released = true;
          if (next.held) next.held.upstream.write(Buffer.concat(next.held.queue));
        },
      };
      return (trap = next);
    },
    stop() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
