import { availableParallelism } from 'node:os';
import { type DynamicModule, Logger, Module } from '@nestjs/common';
import pLimit from 'p-limit';
import { Bus, placementInbox } from '@softmetal/bus';
import { startMicroservice } from '@softmetal/bus/nest';
import { Keyring } from '@softmetal/credentials';
import { Operations, runService } from '@softmetal/service';
import { DEFAULT_PREFIX } from '@softmetal/simulator';
import { findNatsUrl } from '@softmetal/state-folder';
import { Agent } from './agent';
import { AgentController } from './agent.controller';
import { Gateway } from './gateway/gateway';
import { Resets } from './gateway/resets';
import { LibvirtModule } from './libvirt/libvirt-backend';
import { AcceptedPlacement, Installation } from './placement/accepted-placement';
import { Reporter } from './reporter';
import { Secrets } from './secrets';
import { BmcClient } from './self-test/bmc-client';
import { SelfTests } from './self-test/self-tests';
import { agentFolder, fromSettings, Pace, program, Settings } from './settings';

@Module({
  controllers: [AgentController],
  providers: [
    fromSettings(AcceptedPlacement, (settings) =>
      AcceptedPlacement.open(agentFolder(settings), settings.hostName),
    ),
    fromSettings(Installation, (settings) => Installation.open(agentFolder(settings))),
    Secrets,
    BmcClient,
    SelfTests,
    Resets,
    Agent,
    Reporter,
  ],
})
class AgentModule {}

/** `backend` provides HostBackend, and what else differs between a real host and a simulated one. */
function startAgent(
  settings: Settings,
  { keyring, bus }: { keyring: Keyring; bus: Promise<Bus> },
  { imports, providers = [] }: Pick<DynamicModule, 'imports' | 'providers'>,
) {
  const host = settings.hostName;
  const own = [
    { provide: Settings, useValue: settings },
    { provide: Keyring, useValue: keyring },
  ];
  // Each pull request that expires has to be sent again, so a thousand simulated hosts use long ones.
  const pullMs = settings.simulate === undefined ? undefined : 600_000;
  const module = { module: AgentModule, imports, providers: [...own, ...providers] };
  return startMicroservice(module, bus, {
    host,
    inbox: { ...placementInbox(host), pullMs },
    onRejected: ({ failure }) => new Logger('agent').error(`bad placement: ${failure.message}`),
  });
}

await runService(program, async (operations) => {
  const settings = program.opts<Settings>();
  if (settings.simulate !== undefined && program.getOptionValueSource('hostName') === 'default')
    settings.hostName = DEFAULT_PREFIX;
  const url = await findNatsUrl(settings);
  const keyring = await Keyring.open(settings);
  keyring.endIfKeyIsReplaced();
  const source = `/softmetal/hosts/${settings.hostName}`;
  const bus = Bus.connect({ url, source, waitForServer: true });

  if (settings.simulate !== undefined) {
    const { startSimulation } = await import('./simulated/simulation');
    return startSimulation(settings, { keyring, bus, operations }, (each, keyring, providers) =>
      startAgent(each, { keyring, bus }, { providers }),
    );
  }
  const pace: Pace = {
    passPeriodMs: 10_000,
    passPauseMs: 0,
    reports: pLimit(1),
    // A booting guest keeps one CPU busy.
    selfTests: pLimit(availableParallelism()),
    isShared: false,
  };
  const providers = [
    Gateway,
    { provide: Operations, useValue: operations },
    { provide: Pace, useValue: pace },
  ];
  return startAgent(settings, { keyring, bus }, { imports: [LibvirtModule], providers });
});
