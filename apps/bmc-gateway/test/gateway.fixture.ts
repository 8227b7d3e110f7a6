import { join } from 'node:path';
import { execa } from 'execa';
import { Agent, request } from 'undici';
import { authorityCertificate, readOrCreateClusterKey } from '@softmetal/credentials';
import { freePort, repositoryRoot, requireProgram, spawn } from '@softmetal/rig';

/** The built gateway on loopback, serving `host`, with clients that check its certificate. */
export async function gatewayFor(host) {
  const stateDir = join(host.dir, 'state');
  const key = await readOrCreateClusterKey(join(stateDir, 'cluster.key'));
  const ca = await authorityCertificate(key);
  const dispatcher = new Agent({ connect: { ca }, pipelining: 0 });
  const [httpsPort, httpPort] = [await freePort(), await freePort()];

  const gateway = {
    stateDir,
    key,
    ca,
    httpsPort,
    httpPort,
    process: undefined,

    async start(...args) {
      gateway.process = spawn('node', [
        join(repositoryRoot, 'dist/bmc-gateway/main.mjs'),
        'bmc-gateway',
        `--state-dir=${stateDir}`,
        `--libvirt-uri=${host.libvirtUri}`,
        `--redfish-port=${httpsPort}`,
        `--redfish-http-port=${httpPort}`,
        ...args,
      ]);
      await gateway.process.waitForOutput(/"ready"/);
    },

    async redfish({ port, login, path }, method = 'GET', body = undefined) {
      const basic = login && Buffer.from(`${login.username}:${login.password}`).toString('base64');
      const scheme = port === httpPort ? 'http' : 'https';
      const response = await request(`${scheme}://127.0.0.1:${port}${path}`, {
        dispatcher,
        method,
        headers: {
          authorization: basic && `Basic ${basic}`,
          'content-type': body && 'application/json',
        },
        body: typeof body === 'object' ? JSON.stringify(body) : body,
      });
      const text = await response.body.text();
      return {
        status: response.statusCode,
        headers: response.headers,
        body: text && JSON.parse(text),
      };
    },

    reset: (machine, ResetType) =>
      gateway.redfish(
        { ...machine, path: `${machine.path}/Actions/ComputerSystem.Reset` },
        'POST',
        { ResetType },
      ),

    /** What ipmitool printed. Rejects if it failed. */
    async ipmitool({ port, login }, command) {
      requireProgram('ipmitool');
      const args = `-I lanplus -H 127.0.0.1 -p ${port} -U ${login.username} -E ${command}`;
      const env = { IPMI_PASSWORD: login.password };
      return (await execa('ipmitool', args.split(' '), { env, all: true })).all;
    },
  };
  return gateway;
}
