import { Command } from 'commander';
import { hasCode, runProgram } from '@softmetal/process';
import { apply } from './commands/apply';
import { serialConsole } from './commands/console';
import { credential } from './commands/credential';
import { remove } from './commands/delete';
import { describe } from './commands/describe';
import { down } from './commands/down';
import { events } from './commands/events';
import { get } from './commands/get';
import { host } from './commands/host';
import { join } from './commands/join';
import { plan } from './commands/plan';
import { power } from './commands/power';
import { backup, recover, restore } from './commands/recovery';
import { rotate } from './commands/rotate';
import { up } from './commands/up';
import { vbmc } from './commands/vbmc';
import { SERVICES } from './services';

const program = new Command('softmetal').description(
  'Virtual bare metal on libvirt: fleets of machines, each with Redfish and IPMI.',
);
const commands = [
  up,
  join,
  down,
  credential,
  apply,
  remove,
  get,
  describe,
  plan,
  power,
  serialConsole,
  host,
  vbmc,
];
for (const command of commands) program.addCommand(command);
for (const command of [events, rotate, backup, restore, recover]) program.addCommand(command);
// Listed for the help only: main.ts runs them.
program.command('doctor').description('check that this host can run machines');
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
