import { Logger, Module } from '@nestjs/common';
import { Command } from 'commander';
import { Bus, commandInbox, serverWarning } from '@softmetal/bus';
import { startMicroservice } from '@softmetal/bus/nest';
import { ClusterKey, readClusterKey } from '@softmetal/credentials';
import { clusterKeyPath, findNatsUrl, flags } from '@softmetal/process';
import { runService } from '@softmetal/process/nest';
import { ApiController } from './api.controller';
import { CommandsController } from './commands.controller';
import { Fleets } from './fleets/fleets';
import { Hosts } from './fleets/hosts';
import { Machines } from './fleets/machines';
import { Scheduler } from './schedule/scheduler';

@Module({
  controllers: [ApiController, CommandsController],
  providers: [Scheduler, Fleets, Hosts, Machines],
})
class SchedulerModule {}

const program = new Command('scheduler')
  .description('Takes fleets, places their machines, and publishes placement events.')
  .addOption(flags.stateDir())
  .addOption(flags.natsUrl())
  .addOption(flags.clusterKeyFile());

await runService(program, async (readyUnless) => {
  const settings = program.opts<{ stateDir: string; natsUrl?: string; clusterKeyFile?: string }>();
  const key = await readClusterKey(clusterKeyPath(settings));
  const url = await findNatsUrl(settings);
  const bus = await Bus.connect({ url, source: '/softmetal/scheduler', waitForServer: true });
  readyUnless(bus.outage);
  const warning = serverWarning(bus.connection.info);
  if (warning !== undefined) new Logger('bus').warn(warning);
  const module = { module: SchedulerModule, providers: [{ provide: ClusterKey, useValue: key }] };
  return startMicroservice(module, bus, {
    inbox: commandInbox,
    onRejected: ({ subject, event, failure }) =>
      bus.emit('command.rejected', {
        ...failure,
        command: { subject, id: event?.id, source: event?.source },
      }),
  });
});
