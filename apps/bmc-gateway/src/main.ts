import 'reflect-metadata';
import { join } from 'node:path';
import { NestFactory } from '@nestjs/core';
import { Command } from 'commander';
import { readClusterKey } from '@softmetal/credentials';
import { Libvirt } from '@softmetal/libvirt';
import { clusterKeyPath, flags } from '@softmetal/process';
import { runService } from '@softmetal/process/nest';
import { StateStore } from './bmc';
import { GatewayModule } from './gateway.module';
import { enrolByMark } from './machines/enrolment';
import { certificatesOf } from './ports/certificates';
import { Ports } from './ports/ports';
import { redfishAdapter } from './redfish/adapter';
import { ErrorFilter } from './redfish/error-filter';

interface Options {
  stateDir: string;
  clusterKeyFile?: string;
  libvirtUri: string;
  bind: string;
  bmcAddress?: string;
  redfishPort: number;
  redfishHttpPort: number;
  sslCertificate?: string;
  sslKey?: string;
}

const program = new Command('bmc-gateway')
  .description("Serves Redfish and IPMI for this host's machines.")
  .addOption(flags.stateDir())
  .addOption(flags.clusterKeyFile())
  .addOption(flags.libvirtUri())
  .addOption(flags.bind())
  .addOption(flags.bmcAddress())
  .addOption(flags.sslCertificate())
  .addOption(flags.sslKey())
  .addOption(flags.redfishPort())
  .addOption(flags.redfishHttpPort());

await runService(program, async () => {
  const options = program.opts<Options>();
  const key = await readClusterKey(clusterKeyPath(options));
  const certificates = await certificatesOf(key, options);
  const gateway = GatewayModule.of({
    libvirt: new Libvirt(options.libvirtUri),
    store: new StateStore(join(options.stateDir, 'bmc')),
    enrol: enrolByMark(key),
    ports: { ...options, certificates },
  });
  const adapter = redfishAdapter();
  // Without Nest's parsers, only JSON is taken: a form would pass for an object.
  // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest declares its plain options as a class.
  const app = await NestFactory.create(gateway, adapter, {
    bodyParser: false,
    abortOnError: false,
  });
  await app.useGlobalFilters(new ErrorFilter(adapter)).init();
  await adapter.getInstance().ready();
  await app.get(Ports).start();
  return app;
});
