import { readFile } from 'node:fs/promises';
import { execa } from 'execa';
import { Agent, request } from 'undici';
import { CLUSTER_SERVER_NAME } from '@softmetal/credentials';
import { eventually, softmetal, startHost } from '@softmetal/rig';
import { ownCertificate } from './certificate.fixture';
import { gatewayFor } from './gateway.fixture';
import { defineMachine } from './machines.fixture';

let host, gateway, own;

async function systemsAt(origin, { login }, connect = { ca: gateway.ca }) {
  const { statusCode, body } = await request(`${origin}/redfish/v1/Systems`, {
    dispatcher: new Agent({ connect, pipelining: 0 }),
    headers: { authorization: `Basic ${btoa(`${login.username}:${login.password}`)}` },
  });
  return (await body.json()).Members?.map((member) => member['@odata.id']) ?? statusCode;
}

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  gateway = await gatewayFor(host);
  own = await ownCertificate(host.dir);
});

afterEach(() => gateway?.process?.stop());
afterAll(() => host?.stop());

test('a machine with an address of its own is served there, once the host has it', async () => {
  const password = 'shared';
  const early = await defineMachine(host, gateway.key, {
    name: 'early',
    password,
    address: '127.0.6.1',
  });
  const late = await defineMachine(host, gateway.key, {
    name: 'late',
    password,
    address: '198.51.100.7',
  });
  await gateway.start();
  await gateway.process.waitForOutput(/cannot open https port 443 at 198.51.100.7/);
  await execa('ip', ['address', 'add', '198.51.100.7/32', 'dev', 'lo']);

  for (const [machine, address] of [
    [early, '127.0.6.1'],
    [late, '198.51.100.7'],
  ]) {
    await eventually(async () =>
      expect(await systemsAt(`https://${address}`, machine)).toEqual([machine.path]),
    );
    const args = ['-I', 'lanplus', '-H', address, '-U', 'admin', '-E', 'power', 'status'];
    const { stdout } = await execa('ipmitool', args, { env: { IPMI_PASSWORD: password } });
    expect(stdout).toBe('Chassis Power is off');
    await expect(gateway.redfish(machine)).rejects.toThrow(/REFUSED/);
  }
});

test("the user's certificate is presented to all but those who ask for the cluster's", async () => {
  const machine = await defineMachine(host, gateway.key, { name: 'plain' });
  await gateway.start('--ssl-certificate', own.cert, '--ssl-key', own.key);
  const ours = { ca: gateway.ca, servername: CLUSTER_SERVER_NAME };
  for (const port of [machine.port, gateway.httpsPort]) {
    const origin = `https://127.0.0.1:${port}`;
    for (const connect of [{ ca: await readFile(own.cert) }, ours]) {
      await eventually(async () =>
        expect(await systemsAt(origin, machine, connect)).toEqual([machine.path]),
      );
    }
    await expect(systemsAt(origin, machine)).rejects.toThrow(/self-signed/);
  }
});

test('bad certificate files exit 2 with the cause', async () => {
  const other = await ownCertificate(host.dir, 'other');
  for (const [cert, key, cause] of [
    [own.cert, undefined, 'give both'],
    [`${own.cert}.gone`, own.key, 'ENOENT'],
    [own.key, own.key, `${own.key} is not a PEM certificate`],
    [own.cert, own.cert, `${own.cert} is not an unencrypted PEM key`],
    [own.cert, other.key, `${other.key} is not the key of ${own.cert}`],
  ]) {
    const { exitCode, stderr } = await execa(
      softmetal,
      ['bmc-gateway', `--state-dir=${gateway.stateDir}`, `--libvirt-uri=${host.libvirtUri}`],
      { env: { SOFTMETAL_SSL_CERTIFICATE: cert, SOFTMETAL_SSL_KEY: key }, reject: false },
    );
    expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(cause) });
  }
});
