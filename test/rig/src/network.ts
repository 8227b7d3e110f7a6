import { execa } from 'execa';
import { getServers } from 'node:dns';
import { isIPv4 } from 'node:net';
import { requireProgram, requireTestNamespace } from './prerequisites';

// RFC 2544's range for test networks, which no fleet file is likely to use.
const SUBNET = '198.18.0';
const BRIDGE = 'rig0';

/** The test's own address on the bridge that joins all hosts. */
export const testAddress = `${SUBNET}.1`;

/** An address always has the same MAC, so that its reuse meets no stale ARP entry. */
const macOf = (index: number) => `02:00:c6:12:00:${index.toString(16).padStart(2, '0')}`;

const remoteNameServers = () =>
  getServers().filter((server) => isIPv4(server) && !server.startsWith('127.'));

const ip = (...args: string[]) => execa('ip', args, { env: { LC_ALL: 'C' } });

/** False if the name is taken. The kernel decides, so workers need no other lock. */
async function addLink(name: string, ...args: string[]): Promise<boolean> {
  try {
    await ip('link', 'add', name, ...args);
    return true;
  } catch (error) {
    if (String(error).includes('File exists')) return false;
    throw error;
  }
}

export async function ensureBridge(): Promise<void> {
  requireTestNamespace();
  requireProgram('ip');
  await addLink(BRIDGE, 'address', macOf(1), 'type', 'bridge');
  await ip('address', 'replace', `${testAddress}/24`, 'dev', BRIDGE);
  await ip('link', 'set', BRIDGE, 'up');
}

/** Gives the network namespace of `pid` an `eth0` on the bridge, and returns its address. */
export async function joinBridge(pid: number): Promise<string> {
  await ensureBridge();
  for (let index = 2; index < 255; index++) {
    const port = `${BRIDGE}p${index}`;
    const peer = ['name', 'eth0', 'address', macOf(index), 'netns', String(pid)];
    if (!(await addLink(port, 'type', 'veth', 'peer', ...peer))) continue;

    const address = `${SUBNET}.${index}`;
    await ip('link', 'set', port, 'master', BRIDGE, 'up');
    await execa('nsenter', [`--target=${pid}`, '--net', 'ip', '-batch', '-'], {
      input: [
        'link set lo up',
        `address add ${address}/24 dev eth0`,
        'link set eth0 up',
        `route add default via ${testAddress}`,
        // The default route leads nowhere, so a look-up would wait 10 s before it failed.
        ...remoteNameServers().map((server) => `route replace unreachable ${server}`),
        '',
      ].join('\n'),
    });
    return address;
  }
  throw new Error(`No address is left in ${SUBNET}.0/24. Do the tests stop their hosts?`);
}
