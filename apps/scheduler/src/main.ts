import { Logger, Module } from '@nestjs/common';
import { Command } from 'commander';
import { Bus, commandInbox, serverWarning } from '@softmetal/bus';
import { startMicroservice } from '@softmetal/bus/nest';
import { scalars } from '@softmetal/contracts';
import { ClusterKey, readClusterKey } from '@softmetal/credentials';
import { clusterKeyPath, findNatsUrl, flag, flags, parsedBy } from '@softmetal/process';
import { runService } from '@softmetal/process/nest';
import { ApiController } from './api.controller';
import { CommandsController } from './commands.controller';
import { Commands } from './fleets/commands';
import { Fleets } from './fleets/fleets';
import { Hosts } from './fleets/hosts';
import { Machines } from './fleets/machines';
import { KubernetesController } from './kubernetes.controller';
import { metricsOf } from './metrics';
import { Recovery } from './recovery/recovery';
import { Scheduler, SETTLE_MS } from './schedule/scheduler';

@Module({
  controllers: [ApiController, CommandsController, KubernetesController],
  providers: [Scheduler, Commands, Fleets, Hosts, Machines, Recovery],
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
  )
  .addOption(
    flag('--settle-seconds <seconds>', 'how long hosts get to report before the first plan')
      .argParser(parsedBy(scalars.integer(0, 45)))
      .default(6),
  );

await runService(program, async (readyUnless, measure) => {
  const settings = program.opts<{
    stateDir: string;
    natsUrl?: string;
    clusterKeyFile?: string;
    streamReplicas: number;
    settleSeconds: number;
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
  const warning = serverWarning(bus.connection.info);
  if (warning !== undefined) new Logger('bus').warn(warning);
  const providers = [
    { provide: ClusterKey, useValue: key },
    { provide: SETTLE_MS, useValue: settings.settleSeconds * 1000 },
  ];
  const app = await startMicroservice({ module: SchedulerModule, providers }, bus, {
    inbox: commandInbox,
    onRejected: ({ command, messageId, failure }) =>
      bus.emit({
        name: 'command.rejected',
        id: `rejected/${messageId}`,
        data: { ...failure, command },
      }),
  });
  metricsOf(app.get(Scheduler)).forEach(measure);
  return app;
});
