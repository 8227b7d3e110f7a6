import { writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { execa } from 'execa';
import { CONSOLE_PROTOCOL } from '@softmetal/contracts';
import { CLUSTER_SERVER_NAME } from '@softmetal/credentials';
import { eventually, softmetal } from '@softmetal/rig';
import { fleet, smallSet } from './cli.fixture';
import { redfish, startCluster } from './cluster.fixture';

let cluster, host, machine, other;

/** Prints "~" on the serial port, then answers each byte with the next: "HAL" gives "IBM". */
function answeringDisk() {
  const data = [0xba, 0xf8, 0x03];
  const status = [0xba, 0xfd, 0x03];
  const prompt = [...data, 0xb0, 0x7e, 0xee];
  const awaitByte = [...status, 0xec, 0xa8, 0x01, 0x74, 0xfb];
  const answer = [...data, 0xec, 0xfe, 0xc0, 0xee];
  const again = [0xeb, -(awaitByte.length + answer.length + 2) & 0xff];
  const disk = Buffer.alloc(1024 * 1024);
  disk.set([0xfa, ...prompt, ...awaitByte, ...answer, ...again]);
  disk.set([0x55, 0xaa], 510);
  return disk;
}

function attach(command = softmetal, args = ['console', machine.name]) {
  const child = execa(command, args, { env: cluster.env, reject: false, all: true });
  let seen = '';
  child.all.on('data', (bytes) => (seen += bytes));
  /** Waits for `text`, and forgets what came up to it. */
  const sees = async (text) => {
    await eventually(() => expect(seen).toContain(text), { timeoutMs: 90_000 });
    seen = seen.slice(seen.indexOf(text) + text.length);
  };
  return { child, sees };
}

beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
  await host.gateway.stop();
  const [key, certificate] = ['key', 'crt'].map((end) => `${host.dir}/own.${end}`);
  await execa`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=own -keyout ${key} -out ${certificate}`;
  await host.startGateway('--ssl-certificate', certificate, '--ssl-key', key);

  await cluster.apply(fleet('lab', { machineSets: [smallSet({ replicas: 2 })] }), '--wait');
  [machine, other] = (await cluster.get('machines')).items;
  const [, disk] = /<source file='([^']+)'/.exec(await host.virsh('dumpxml', machine.name));
  writeFileSync(`${host.dir}/disk`, answeringDisk());
  await host.run('qemu-img', ['convert', '-n', '-O', 'qcow2', `${host.dir}/disk`, disk]);
});
afterAll(() => cluster?.stop());

test('in a pipe, the console goes both ways and stays attached over a power cycle', async () => {
  const { child, sees } = attach();
  await sees('Attached');
  for (const action of ['on', 'cycle']) {
    await cluster.run('power', machine.name, action);
    await sees('~');
    child.stdin.write('HAL');
    await sees('IBM');
  }
  child.stdin.end('0123');
  await sees('1234');
  child.kill();
  expect((await child).signal).toBe('SIGTERM');
});

test('on a terminal, keys go as they are typed, Ctrl-C too, and Ctrl-] leaves', async () => {
  const line = `'${softmetal}' console ${machine.name} && stty -a`;
  const { child, sees } = attach('script', ['--quiet', '--return', '-c', line, '/dev/null']);
  await sees('Attached');
  child.stdin.write('HAL\x03');
  await sees('IBM\x04');
  child.stdin.write('\x1d');
  await sees(' icanon');
  child.stdin.end();
  expect((await child).exitCode).toBe(0);
  // The guest polls its serial port, which takes a whole core.
  await host.virsh('suspend', machine.name);
});

test("a machine's token and port open no other machine's console", async () => {
  const data = { name: machine.name };
  const event = { specversion: '1.0', id: '1', source: '/test', type: 'console', data };
  const reply = await cluster.client.request(
    'softmetal.api.machine.console',
    JSON.stringify(event),
    { timeout: 30_000 },
  );
  const { ca, token } = reply.json().data;
  const statusOf = (at, wanted, token) =>
    new Promise((resolve, reject) => {
      const answered = ({ statusCode, socket }) => resolve((socket.destroy(), statusCode));
      request(new URL(`/console/${wanted.uuid}`, at.bmc.redfish), {
        ...{ ca, servername: CLUSTER_SERVER_NAME, ALPNProtocols: [CONSOLE_PROTOCOL], agent: false },
        headers: { connection: 'Upgrade', upgrade: CONSOLE_PROTOCOL, 'x-auth-token': token },
      })
        .on('upgrade', answered)
        .on('response', answered)
        .on('error', reject)
        .end();
    });
  expect(await statusOf(machine, machine, token)).toBe(101);
  expect(await statusOf(machine, machine, '')).toBe(401);
  expect(await statusOf(other, other, token)).toBe(401);
  expect(await statusOf(other, machine, token)).toBe(401);
});

test('power and console work after the password has been changed through the BMC', async () => {
  const login = await cluster.get('credentials', machine.name);
  const bmc = { bmc: { redfish: new URL(machine.bmc.redfish).origin } };
  const { Members } = await redfish(host, bmc, login, {
    path: '/redfish/v1/AccountService/Accounts',
  });
  const change = {
    method: 'PATCH',
    path: Members[0]['@odata.id'],
    body: { Password: 'changed-1234' },
  };
  await redfish(host, bmc, login, change);
  await expect(redfish(host, machine, login)).rejects.toThrow('401');
  expect(await cluster.run('power', machine.name, 'off')).toBe('Off');

  const { child, sees } = attach();
  await sees('Attached');
  await host.gateway.stop();
  expect(await child).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('closed') });
});
