import { Command } from 'commander';
import { runProgram } from '@softmetal/command-line';
import { VERSION } from '@softmetal/contracts';
import { hasCode } from '@softmetal/errors';
import { CATALOG } from './catalog';
import { SERVICES } from './dispatch';

const FIRST_STEPS = ['up -f lab.yaml', 'get machines', 'power lab-worker-0 on', 'help apply'];

const examplesText = (lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  softmetal ${line}`).join('\n')}`;

/** Lists print a fleet as `NAMESPACE/NAME`, so every `--fleet` takes that form too. */
function splitFleetFlag(command: Command): void {
  const { fleet = '' } = command.opts<{ fleet?: string }>();
  const [, namespace, name] = /^(.*?)\/(.*)$/s.exec(fleet) ?? [];
  if (name !== undefined)
    command.setOptionValue('namespace', namespace).setOptionValue('fleet', name);
}

/** The command line, with the command called `wanted` loaded, and the others only listed. */
export async function programFor(wanted: string | undefined): Promise<Command> {
  const program = new Command('softmetal')
    .description('Virtual bare metal on libvirt: fleets of machines, each with Redfish and IPMI.')
    .version(VERSION, '-V, --version', 'print the version')
    .helpCommand(false)
    .hook('preAction', (_, command) => splitFleetFlag(command))
    .addHelpText('after', examplesText(FIRST_STEPS));
  for (const [heading, entries] of Object.entries(CATALOG)) {
    for (const [name, { summary, examples, load }] of Object.entries(entries)) {
      const command = name === wanted && load ? await load() : new Command(name);
      command.description(summary).helpGroup(`${heading}:`);
      program.addCommand(command.addHelpText('afterAll', examplesText(examples)));
    }
  }
  for (const [name, summary] of Object.entries(SERVICES)) {
    program.command(name).description(summary).helpGroup('Services:');
  }
  return program;
}

export async function run(args: string[]): Promise<void> {
  // A reader such as head may close the pipe early. That is no failure, and must not interrupt a
  // shutdown.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error) => {
      if (!hasCode(error, 'EPIPE') && !hasCode(error, 'EIO')) throw error;
    });
  }
  const [first, ...rest] = args;
  if (first === '__complete') {
    return (await import('./completion/completion')).answer(rest, programFor);
  }
  const words = first === 'version' ? ['--version'] : args;
  await runProgram(await programFor(first), words);
}
