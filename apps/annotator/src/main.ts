import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Command } from 'commander';
import { Bus } from '@softmetal/bus';
import { findNatsUrl, flag, flags } from '@softmetal/process';
import { runService } from '@softmetal/process/nest';
import { NodeAnnotator } from './nodes/node-annotator';
import { Nodes } from './nodes/nodes';

@Module({ providers: [NodeAnnotator] })
class AnnotatorModule {}

const program = new Command('annotator')
  .description("Writes each host's bridge address and BMC endpoints to its Kubernetes Node.")
  .addOption(flags.stateDir())
  .addOption(flags.natsUrl())
  .addOption(flag('--kubeconfig <file>', "default: kubectl's, or the Pod's service account"));

await runService(program, async (readyUnless) => {
  const settings = program.opts<{ stateDir: string; natsUrl?: string; kubeconfig?: string }>();
  const nodes = Nodes.connect(settings.kubeconfig);
  const url = await findNatsUrl(settings);
  const bus = await Bus.connect({ url, source: '/softmetal/annotator', waitForServer: true });
  readyUnless(bus.outage);
  const providers = [
    { provide: Nodes, useValue: nodes },
    { provide: Bus, useValue: bus },
  ];
  return NestFactory.createApplicationContext({ module: AnnotatorModule, providers });
});
