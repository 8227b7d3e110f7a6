import { Argument, Command } from 'commander';
import { SCRIPTS } from '../completion/scripts';
import { print } from '../output/terminal';

export const completion = new Command('completion')
  .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
  .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell].trim()));
