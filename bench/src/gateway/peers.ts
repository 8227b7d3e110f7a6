/** The peers, each given by its command in the environment. They use the test host's libvirtd. */
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hash } from 'bcryptjs';
import { eventually, type TestHost, type TestProcess } from '@softmetal/rig';
import { insist } from '../measure';
import { type BenchMachine, LOGIN, type Machines } from './fleet';
import type { IpmiAddress } from './ipmitool';
import { RedfishClient } from './redfish-client';

/** `sushy-emulator` and `vbmcd`. */
export const PEERS = {
  sushyTools: process.env.SOFTMETAL_BENCH_SUSHY,
  virtualBmc: process.env.SOFTMETAL_BENCH_VBMCD,
};

const SUSHY_PORT = 8100;
/** What `htpasswd -B` uses. sushy-tools takes no other hash, and checks it on each request. */
export const BCRYPT_COST = 5;
/** From a machine's port at the gateway to its port at virtualbmc. */
const VBMC_PORT_OFFSET = 1000;

async function write(path: string, lines: string[]): Promise<string> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, `${lines.join('\n')}\n`);
  return path;
}

export async function startSushyTools(
  host: TestHost,
  [machine]: Machines,
): Promise<{ process: TestProcess; client: RedfishClient } | undefined> {
  const command = PEERS.sushyTools;
  if (!command) return undefined;
  const folder = join(host.dir, 'sushy-tools');
  const users = await write(join(folder, 'htpasswd'), [
    `${LOGIN.username}:${await hash(LOGIN.password, BCRYPT_COST)}`,
  ]);
  const config = await write(join(folder, 'config'), [
    `SUSHY_EMULATOR_AUTH_FILE = ${JSON.stringify(users)}`,
    `SUSHY_EMULATOR_STATE_DIR = ${JSON.stringify(folder)}`,
  ]);
  const address = ['--interface', host.address, '--port', String(SUSHY_PORT)];
  const peer = host.spawn(command, ['--config', config, ...address]);
  const client = new RedfishClient(`http://${host.address}:${SUSHY_PORT}`);
  await eventually(() => client.system(machine));
  return { process: peer, client };
}

export async function startVirtualBmc(
  host: TestHost,
  machines: Machines,
): Promise<
  { process: TestProcess; addressOf: (machine: BenchMachine) => IpmiAddress } | undefined
> {
  const command = PEERS.virtualBmc;
  if (!command) return undefined;
  const folder = join(host.dir, 'virtualbmc');
  const addressOf = ({ port }: BenchMachine) => ({
    host: host.address,
    port: port + VBMC_PORT_OFFSET,
  });
  // What `vbmc add` and `vbmc start` would store.
  for (const machine of machines) {
    await write(join(folder, machine.name, 'config'), [
      '[VirtualBMC]',
      `domain_name = ${machine.name}`,
      `username = ${LOGIN.username}`,
      `password = ${LOGIN.password}`,
      `address = ::ffff:${host.address}`,
      `port = ${addressOf(machine).port}`,
      'libvirt_uri = qemu:///system',
      'active = True',
    ]);
  }
  const config = await write(join(folder, 'virtualbmc.conf'), [
    '[default]',
    `config_dir = ${folder}`,
    `pid_file = ${join(folder, 'pid')}`,
  ]);
  const peer = host.spawn(command, ['--foreground'], { env: { VIRTUALBMC_CONFIG: config } });
  // Each machine has a process of its own, which listens some time after it is forked.
  await eventually(async () => {
    const { stdout } = await host.run('ss', ['--udp', '--listening', '--numeric']);
    const listens = (machine: BenchMachine) => stdout.includes(`:${addressOf(machine).port} `);
    insist(machines.every(listens), `virtualbmc listens for every machine:\n${peer.output()}`);
  });
  return { process: peer, addressOf };
}
