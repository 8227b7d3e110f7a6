import { Logger, Module } from '@nestjs/common';
import { Bus, placementInbox } from '@softmetal/bus';
import { startMicroservice } from '@softmetal/bus/nest';
import { Keyring } from '@softmetal/credentials';
import { Operations, runService } from '@softmetal/service';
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
import { agentFolder, fromSettings, program, Settings } from './settings';

@Module({
  imports: [LibvirtModule],
  controllers: [AgentController],
  providers: [
    fromSettings(AcceptedPlacement, (settings) =>
      AcceptedPlacement.open(agentFolder(settings), settings.hostName),
    ),
    fromSettings(Installation, (settings) => Installation.open(agentFolder(settings))),
    Secrets,
    BmcClient,
    SelfTests,
    Gateway,
    Resets,
    Agent,
    Reporter,
  ],
})
class AgentModule {}

await runService(program, async (operations) => {
  const settings = program.opts<Settings>();
  const host = settings.hostName;
  const url = await findNatsUrl(settings);
  const keyring = await Keyring.open(settings);
  keyring.endIfKeyIsReplaced();
  const providers = [
    { provide: Settings, useValue: settings },
    { provide: Keyring, useValue: keyring },
    { provide: Operations, useValue: operations },
  ];
  const bus = Bus.connect({ url, source: `/softmetal/hosts/${host}`, waitForServer: true });
  return startMicroservice({ module: AgentModule, providers }, bus, {
    host,
    inbox: placementInbox(host),
    onRejected: ({ failure }) => new Logger('agent').error(`bad placement: ${failure.message}`),
  });
});
