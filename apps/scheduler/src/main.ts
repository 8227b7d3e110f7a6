import { Logger, Module } from '@nestjs/common';
import { Command, InvalidArgumentError } from 'commander';
import { Bus, commandInbox, serverWarning } from '@softmetal/bus';
import { startMicroservice } from '@softmetal/bus/nest';
import { flag, flags, parseDuration, parsedBy, switchFlag } from '@softmetal/command-line';
import { scalars } from '@softmetal/contracts';
import { runService } from '@softmetal/service';
import { clusterKeyPath, findNatsUrl } from '@softmetal/state-folder';
import { CommandsController, QueriesController } from './controllers';
import { EventPublisher } from './events/event-publisher';
import { WatchPublisher } from './events/watch-publisher';
import { Bmcs } from './fleets/bmcs';
import { Commands } from './fleets/commands';
import { Fleets } from './fleets/fleets';
import { Hosts } from './fleets/hosts';
import { Machines } from './fleets/machines';
import { LabController } from './lab.controller';
import { Operations } from './operations/operations';
import { Recovery } from './recovery/recovery';
import { ImageSizes } from './schedule/image-sizes';
import { Scheduler } from './schedule/scheduler';
import { KeySource } from './secrets/key-source';
import { Rotation } from './secrets/rotation';
import { SecretsSender, SecretsSettings } from './secrets/secrets-sender';
import { ClusterStore, SETTLE_MS } from './state/cluster-store';
import { hostPhases } from './views/hosts';
import { machinePhases } from './views/machines';

@Module({
  controllers: [QueriesController, CommandsController, LabController],
  providers: [
    ClusterStore,
    Scheduler,
    ImageSizes,
    EventPublisher,
    WatchPublisher,
    Commands,
    Fleets,
    Hosts,
    Machines,
    Bmcs,
    Operations,
    Recovery,
    Rotation,
    SecretsSender,
  ],
})
class SchedulerModule {}

function parseLifetime(text: string): number {
  const ms = parseDuration(text);
  if (ms >= parseDuration('10s') && ms <= parseDuration('3650d')) return ms;
  throw new InvalidArgumentError('Give a time from 10s to 3650d.');
}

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
  )
  .addOption(
    flag('--certificate-lifetime <time>', "of hosts' certificates, which are renewed halfway")
      .argParser(parseLifetime)
      .default(parseDuration('365d'), '365d'),
  )
  .addOption(
    switchFlag(
      '--pin-host-keys',
      'keep each host to its first key, where hosts share a NATS login',
    ),
  );

await runService(program, async ({ readyUnless, measure }) => {
  const settings = program.opts<{
    stateDir: string;
    natsUrl?: string;
    clusterKeyFile?: string;
    streamReplicas: number;
    settleSeconds: number;
    certificateLifetime: number;
    pinHostKeys: boolean;
  }>();
  const key = await KeySource.open(clusterKeyPath(settings));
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
    { provide: KeySource, useValue: key },
    { provide: SecretsSettings, useValue: settings },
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
  const store = app.get(ClusterStore);
  measure({
    name: 'softmetal_machines',
    help: 'Machines, by phase.',
    phases: () => machinePhases(store.latest),
  });
  measure({
    name: 'softmetal_hosts',
    help: 'Hosts, by phase.',
    phases: () => hostPhases(store.latest),
  });
  return app;
});
