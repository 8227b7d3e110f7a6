import { Module } from '@nestjs/common';
import { Command } from 'commander';
import { Bus, commandInbox } from '@softmetal/bus';
import { startMicroservice } from '@softmetal/bus/nest';
import { scalars } from '@softmetal/contracts';
import { ClusterKey, readClusterKey } from '@softmetal/credentials';
import { clusterKeyPath, findNatsUrl, flag, flags, parsedBy } from '@softmetal/process';
import { runService } from '@softmetal/process/nest';
import { ApiController } from './api.controller';
import { CommandsController } from './commands.controller';
import { Fleets } from './fleets/fleets';
import { Hosts } from './fleets/hosts';
import { Machines } from './fleets/machines';
import { KubernetesController } from './kubernetes.controller';
import { Scheduler } from './schedule/scheduler';

@Module({
  controllers: [ApiController, CommandsController, KubernetesController],
  providers: [Scheduler, Fleets, Hosts, Machines],
})
class SchedulerModule {}

const program = new Command('scheduler')
  .description('Takes fleets, places their machines, and publishes placement events.')
  .addOption(flags.stateDir())
  .addOption(flags.natsUrl())
  .addOption(flags.clusterKeyFile())
  .addOption(
    flag('--stream-replicas <count>', 'how many NATS servers hold each stream that it creates')
      .argParser(parsedBy(scalars.integer(1, 5)))
      .default(1),
  );

await runService(program, async (readyUnless) => {
  const settings = program.opts<{
    stateDir: string;
    natsUrl?: string;
    clusterKeyFile?: string;
    streamReplicas: number;
  }>();
  const key = await readClusterKey(clusterKeyPath(settings));
  const url = await findNatsUrl(settings);
  const bus = await Bus.connect({
    url,
    source: '/softmetal/scheduler',
    waitForServer: true,
    streamReplicas: settings.streamReplicas,
  });
  readyUnless(bus.outage);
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
