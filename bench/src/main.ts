import { cpus, totalmem } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { BENCHMARKS } from './benchmarks';
import type { Figure, Settings } from './figure';
import { table } from './table';

function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, from 1.');
}

function hardware(): string {
  const memoryGiB = Math.round(totalmem() / 2 ** 30);
  return `${cpus().length} × ${cpus()[0]?.model ?? 'CPU'}, ${memoryGiB} GiB, Node ${process.version}`;
}

await new Command('bench')
  .addArgument(new Argument('[benchmarks...]', 'default: all').choices([...BENCHMARKS.keys()]))
  .option('--runs <count>', 'how many runs each median is of', count, 5)
  .option('--soak-minutes <count>', 'how long the mixed load lasts', count, 10)
  .option('--json', 'print every sample')
  .action(async (wanted: string[], { json, ...settings }: Settings & { json?: boolean }) => {
    const figures: Figure[] = [];
    for (const [name, benchmark] of BENCHMARKS) {
      if (wanted.length > 0 && !wanted.includes(name)) continue;
      console.error(`==> ${name}`);
      try {
        figures.push(...(await benchmark(settings)));
      } catch (error) {
        console.error(error);
        process.exitCode = 1;
      }
    }
    console.log(
      json
        ? JSON.stringify({ hardware: hardware(), figures })
        : `${table(figures)}\n\n${hardware()}`,
    );
  })
  .parseAsync();
