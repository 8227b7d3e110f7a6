import { join } from 'node:path';
import { execa } from 'execa';
import { Agent, request } from 'undici';
import { authorityCertificate, readOrCreateClusterKey } from '@softmetal/credentials';
import { freePort, repositoryRoot, requireProgram, spawn } from '@softmetal/rig';

const REPORT_MEMORY = `
  let reports = 0;
  process.on('SIGUSR2', () => {
    gc();
    gc();
    const { heapUsed, external } = process.memoryUsage();
    console.log('held', ++reports, heapUsed + external, 'bytes');
  });`;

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
        '--expose-gc',
        `--import=data:text/javascript,${encodeURIComponent(REPORT_MEMORY)}`,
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

    /** After a collection. The resident size would depend on when the collector last ran. */
    async heldBytes() {
      const earlier = gateway.process.output().match(/^held /gm)?.length ?? 0;
      gateway.process.kill('SIGUSR2');
      const report = new RegExp(`^held ${earlier + 1} (\\d+) bytes`, 'm');
      return Number((await gateway.process.waitForOutput(report))[1]);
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
      // On a loaded host, a start can outlast the four tries that it makes unasked.
      const args = `-I lanplus -R 10 -H 127.0.0.1 -p ${port} -U ${login.username} -E ${command}`;
      const env = { IPMI_PASSWORD: login.password };
      return (await execa('ipmitool', args.split(' '), { env, all: true })).all;
    },
  };
  return gateway;
}
