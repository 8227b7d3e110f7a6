import './small-heap';
import 'reflect-metadata';
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Command } from 'commander';
import { flags, parsePortRange, switchFlag } from '@softmetal/command-line';
import { Keyring } from '@softmetal/credentials';
import { runService } from '@softmetal/service';
import { clusterKeyPath } from '@softmetal/state-folder';
import { GatewayModule, withSettings } from './gateway.module';
import { enrolByMark } from './machines/enrolment';
import { followKeyring } from './machines/key-changes';
import { mediaFlags, type MediaSettings } from './media/settings';
import { certificatesOf } from './ports/certificates';
import { Ports } from './ports/ports';
import { redfishAdapter } from './redfish/http/adapter';
import type { Mode } from './settings';
import { addStandaloneFlags, applyConfig, type StandaloneFlags } from './standalone/flags';
import { startStandalone } from './standalone/standalone';

interface Options extends MediaSettings, StandaloneFlags {
  stateDir: string;
  clusterKeyFile?: string;
  removeClusterKey: boolean;
  libvirtUri: string;
  bind: string;
  bmcAddress?: string;
  redfishPort: number;
  redfishHttpPort: number;
  ipmiV15: boolean;
  sslCertificate?: string;
  sslKey?: string;
  simulator: boolean;
  ipmiPorts?: string;
  agentPort?: number;
}

const program = new Command('bmc-gateway')
  .description("Serves Redfish and IPMI for this host's machines.")
  .addOption(flags.stateDir())
  .addOption(flags.formerKeyFile())
  .addOption(
    switchFlag('--remove-cluster-key', 'delete that file once this host has keys of its own'),
  )
  .addOption(flags.libvirtUri())
  .addOption(switchFlag('--simulator', "serve simulated hosts' machines, in place of libvirt's"))
  .addOption(flags.ipmiPorts())
  .addOption(flags.agentPort())
  .addOption(flags.bind())
  .addOption(flags.bmcAddress())
  .addOption(flags.sslCertificate())
  .addOption(flags.sslKey())
  .addOption(flags.redfishPort())
  .addOption(flags.redfishHttpPort())
  .addOption(switchFlag('--ipmi-v15', 'also serve IPMI 1.5 with MD5, which encrypts nothing'));
for (const option of mediaFlags()) program.addOption(option);
addStandaloneFlags(program);

async function serve(options: Options, mode: Mode): Promise<INestApplication> {
  const gateway = withSettings(GatewayModule, { ...options, media: options, mode });
  const adapter = redfishAdapter();
  // Without Nest's parsers, only JSON is taken: a form would pass for an object.
  const app = await NestFactory.create(gateway, adapter, {
    bodyParser: false,
    abortOnError: false,
  });
  await app.init();
  await adapter.getInstance().ready();
  await app.get(Ports).start();
  return app;
}

await runService(program, async () => {
  const options = program.opts<Options>();
  if (options.standalone) {
    const config = await applyConfig(program);
    return startStandalone(options, config, (mode) => serve(options, mode));
  }
  const key = await Keyring.open(options);
  key.endIfKeyIsReplaced();
  const ports = { ...options, certificates: await certificatesOf(key, options) };
  if (options.simulator) {
    const { startSimulation } = await import('./simulated/simulation');
    const { ipmiPorts = '10000-32767', agentPort = 9999 } = options;
    const simulated = await startSimulation(
      { ...options, ipmiPorts: parsePortRange(ipmiPorts), agentPort },
      { hostKey: key.hostKey, ports },
      (mode) => serve(options, mode),
    );
    followKeyring(simulated, key, undefined);
    return simulated;
  }
  const app = await serve(options, {
    key,
    folder: options.stateDir,
    enrol: enrolByMark(key),
    ports,
  });
  followKeyring(app, key, options.removeClusterKey ? clusterKeyPath(options) : undefined);
  return app;
});
