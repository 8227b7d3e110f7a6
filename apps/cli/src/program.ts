import { Command } from 'commander';
import { hasCode, runProgram } from '@softmetal/process';
import { apply } from './commands/apply';
import { remove } from './commands/delete';
import { down } from './commands/down';
import { get } from './commands/get';
import { plan } from './commands/plan';
import { power } from './commands/power';
import { up } from './commands/up';
import { SERVICES } from './services';

const program = new Command('softmetal').description(
  'Virtual bare metal on libvirt: fleets of machines, each with Redfish and IPMI.',
);
for (const command of [up, down, apply, remove, get, plan, power]) program.addCommand(command);
// Listed for the help only: main.ts runs them.
for (const [name, description] of Object.entries(SERVICES)) {
  program.command(name).description(description).helpGroup('Services:');
}

// A reader that has seen enough, such as head, is no failure; nor may it cut short a stop.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (!hasCode(error, 'EPIPE') && !hasCode(error, 'EIO')) throw error;
  });
}

await runProgram(program, process.argv.slice(2));
