import { once } from 'node:events';
import { createServer } from 'node:net';

// Each jest worker has a range of its own, below the kernel's ephemeral ports, so that nothing
// can take a port between its choice here and its use.
const PORTS_PER_WORKER = 500;
const firstPort = 20_000 + Number(process.env.JEST_WORKER_ID ?? 0) * PORTS_PER_WORKER;
let handedOut = 0;

async function canListen(port: number): Promise<boolean> {
  const server = createServer().listen(port);
  try {
    await once(server, 'listening');
  } catch {
    return false;
  }
  await once(server.close(), 'close');
  return true;
}

/** A port that nothing listens on, and that no other worker is given. */
export async function freePort(): Promise<number> {
  for (let tried = 0; tried < PORTS_PER_WORKER; tried++) {
    const port = firstPort + (handedOut++ % PORTS_PER_WORKER);
    if (await canListen(port)) return port;
  }
  throw new Error(`All ${PORTS_PER_WORKER} ports from ${firstPort} are in use.`);
}
