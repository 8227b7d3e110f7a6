import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { outputOption } from '@softmetal/command-line';
import { addBmcFlags, type BmcFlags, withBmcs } from '../client/bmcs';
import { isUnavailable } from '../client/deadline';
import { type DataFormat, printData } from '../output/format';
import { growingTable } from '../output/table';
import { exitWithReader, print, progress, warn } from '../output/terminal';
import { folding, inTimeOrder, traceColumns } from '../output/trace';

/** A busy BMC is asked no more often than this. */
const PAUSE_MS = 100;
const RETRY_MS = 1000;

export const trace = addBmcFlags(new Command('trace').argument('<machine>'))
  .option('-f, --follow', 'go on printing; with -o json, one object a line')
  .addOption(outputOption(['json', 'yaml'], 'every request, with all fields'))
  .action((name: string, flags: BmcFlags & { follow?: boolean; output?: DataFormat }) =>
    withBmcs(flags, async (bmcs): Promise<void> => {
      const { follow, output } = flags;
      const [layOut, fold] = [growingTable(traceColumns), folding()];
      let batch = await bmcs.trace(name);
      if (output && !follow) {
        printData({ items: batch.items, events: batch.events }, output);
        return;
      }
      if (!follow && inTimeOrder(batch).length === 0) progress(`No requests to ${name} are kept.`);

      exitWithReader();
      for (let isAway = false; ;) {
        const rows = output ? inTimeOrder(batch) : fold(inTimeOrder(batch));
        if (output === 'json') for (const row of rows) print(JSON.stringify(row));
        else if (output) for (const row of rows) printData(output === 'yaml' ? [row] : row, output);
        else if (rows.length > 0) print(layOut(rows));
        if (!follow) return;
        await sleep(isAway ? RETRY_MS : PAUSE_MS);
        try {
          batch = await bmcs.trace(name, batch.cursor);
          isAway = false;
        } catch (error) {
          if (!isUnavailable(error)) throw error;
          if (!isAway) warn(`${error.message}; trying again`);
          [batch, isAway] = [{ ...batch, items: [], events: [] }, true];
        }
      }
    }),
  );
