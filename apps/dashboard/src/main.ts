import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Bus } from '@softmetal/bus';
import { Client } from '@softmetal/client';
import { bmcAddressOf, gatewayNamesOf, isLoopback } from '@softmetal/command-line';
import { urlHost } from '@softmetal/contracts';
import { ClusterKey, issueServerCertificate, readOwnCertificate } from '@softmetal/credentials';
import { runService } from '@softmetal/service';
import { dashboardFiles, findNatsUrl, writeDurably } from '@softmetal/state-folder';
import { Access } from './access';
import { Api } from './api/api';
import { Mirror } from './api/mirror';
import { Consoles } from './consoles/consoles';
import { Pages } from './pages';
import { LIMITS, program, Settings } from './settings';

@Module({ providers: [Access, Mirror, Api, Consoles, Pages] })
class DashboardModule {}

/** Beyond loopback there is always TLS. Without a certificate of the user's, it uses a self-signed one. */
async function certificateFor(settings: Settings) {
  const { dashboardBind: bind, allowedHosts = [] } = settings;
  const own = await readOwnCertificate(settings);
  if (own || isLoopback(bind)) return own;
  const key = new ClusterKey(randomBytes(32).toString('base64'));
  return issueServerCertificate(key, [...gatewayNamesOf({ bind }), ...allowedHosts]);
}

await runService(program, async ({ readyUnless }) => {
  const settings = program.opts<Settings>();
  const { dashboardBind: bind, dashboardPort: port } = settings;
  const https = await certificateFor(settings);
  const url = await findNatsUrl(settings);
  const bus = await Bus.connect({ url, source: '/softmetal/dashboard', waitForServer: true });
  readyUnless(bus.outage);

  const providers = [
    { provide: Settings, useValue: settings },
    { provide: Client, useValue: new Client(bus) },
  ];
  const adapter = new FastifyAdapter({
    ...(https && { https }),
    bodyLimit: LIMITS.bodyBytes,
    requestTimeout: LIMITS.requestMs,
    forceCloseConnections: true,
    skipMiddie: true,
    routerOptions: { maxParamLength: 512 },
  });
  const module = { module: DashboardModule, providers };
  const app = await NestFactory.create(module, adapter, { bodyParser: false, abortOnError: false });
  adapter.getInstance().server.maxConnections = LIMITS.connections;
  await app.listen(port, bind);

  // `get dashboard` reads this. A dashboard that is given its token has no state folder.
  const address = `${https ? 'https' : 'http'}://${urlHost(bmcAddressOf({ bind }))}:${port}/`;
  if (settings.tokenFile === undefined)
    await writeDurably(dashboardFiles(settings.stateDir).url, `${address}\n`);
  return app;
});
