import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureBridge, testAddress } from './network';
import { scratchDir } from './paths';
import { freePort } from './ports';
import { spawn, type TestProcess } from './process';

/** One server of a cluster. It keeps its address and its store from one start to the next. */
export class TestNatsNode {
  readonly address = testAddress;
  readonly #runs: TestProcess[] = [];

  constructor(
    readonly name: string,
    readonly port: number,
    readonly dir: string,
    private readonly clusterArgs: readonly string[],
  ) {}

  /** Returns once it takes clients. JetStream may have no leader yet. */
  async start(): Promise<void> {
    const server = spawn('nats-server', [
      ...['--name', this.name, '--addr', this.address, '--port', String(this.port)],
      ...['--jetstream', '--store_dir', this.dir, ...this.clusterArgs],
    ]);
    this.#runs.push(server);
    await server.waitForOutput(/Server is ready/);
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    const server = this.#runs.at(-1);
    server?.kill(signal);
    await server?.exited;
  }

  pause(): void {
    this.#runs.at(-1)?.kill('SIGSTOP');
  }

  resume(): void {
    this.#runs.at(-1)?.kill('SIGCONT');
  }

  /** The log of every start. */
  output(): string {
    return this.#runs.map((run) => run.output()).join('');
  }
}

export interface TestNatsCluster {
  /** Every node's, separated by commas. */
  url: string;
  /** Holds every node's store. */
  dir: string;
  nodes: TestNatsNode[];
  /** Also removes the stores. */
  stop(): Promise<void>;
}

/** Servers with JetStream. None tells clients of the others, so a relay cannot be left. */
export async function startNatsCluster(size: 1 | 3 = 3): Promise<TestNatsCluster> {
  await ensureBridge();
  const dir = scratchDir();
  const members = [];
  for (const name of ['n1', 'n2', 'n3'].slice(0, size)) {
    members.push({ name, port: await freePort(), route: `nats://127.0.0.1:${await freePort()}` });
  }
  const routes = members.map(({ route }) => route).join();
  const shared = ['--cluster_name', 'rig', '--no_advertise', '--routes', routes];
  const nodes = members.map(
    ({ name, port, route }) =>
      new TestNatsNode(
        name,
        port,
        join(dir, name),
        size > 1 ? ['--cluster', route, ...shared] : [],
      ),
  );
  await Promise.all(nodes.map((node) => node.start()));
  return {
    url: nodes.map(({ address, port }) => `nats://${address}:${port}`).join(),
    dir,
    nodes,
    async stop() {
      await Promise.all(nodes.map((node) => node.kill()));
      await rm(dir, { recursive: true, force: true });
    },
  };
}
