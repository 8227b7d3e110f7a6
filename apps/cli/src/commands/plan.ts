import { Command } from 'commander';
import { refusalIn } from '@softmetal/client';
import { parse as parseUuid, v5 as uuidFromName } from 'uuid';
import {
  compareNames,
  displayName,
  type FleetRecord,
  type FleetRef,
  keyOf,
} from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { readHostsFile } from '@softmetal/manifests';
import { describeMachines, plan as place, refuseChange, sizingImages } from '@softmetal/planner';
import {
  clusterIdOption,
  defaultNamespaceOption,
  type FileFlags,
  fileOption,
  loadFleets,
  readAll,
  readSources,
} from '../client/files';
import { failIfUnplaced } from '../output/changes';
import { planColumns } from '../output/columns';
import { type OutputFlags, printResult, resultOption } from '../output/format';
import { table } from '../output/table';
import { warn } from '../output/terminal';

interface Flags extends OutputFlags, FileFlags {
  file: string[];
  hosts: string;
}

const URL_NAMESPACE = parseUuid(uuidFromName.URL);

/** UUIDs follow from names, so that the same files always give the same output. */
const uuidOf = (machine: FleetRef): string =>
  uuidFromName(Buffer.from(`https://softmetal.dev/${keyOf(machine)}`), URL_NAMESPACE);

export const plan = new Command('plan')
  .addOption(fileOption().makeOptionMandatory())
  .requiredOption('--hosts <file>', 'the hosts, as "get hosts -o yaml" prints them')
  .addOption(clusterIdOption())
  .addOption(defaultNamespaceOption())
  .addOption(resultOption())
  .action(async (flags: Flags) => {
    if (flags.hosts === '-' && flags.file.includes('-')) {
      throw new UsageError('--file and --hosts cannot both read standard input; give one a file');
    }
    const [loaded, hosts] = await readAll([
      loadFleets(flags.file, flags),
      readSources([flags.hosts]).then((sources) => readHostsFile(...sources)),
    ]);

    const fleets: FleetRecord[] = [];
    for (const each of loaded) {
      const { fleet } = each;
      const refusals = refuseChange({ next: fleet, fleets, placements: [] });
      if (refusals.length > 0) throw refusalIn(each, refusals);
      if (sizingImages(fleet).size > 0 && hosts.some(({ diskGiB }) => diskGiB !== undefined)) {
        warn(
          `fleet ${displayName(fleet.metadata)} has disks that take their image's size, which this ` +
            'plan counts as nothing: give each a size, or use "apply --dry-run"',
        );
      }
      fleets.push({
        format: 1,
        generation: 1,
        state: 'active',
        fleet,
        credentials: { username: '' },
      });
    }

    const { placements, unplaced } = place({
      fleets,
      hosts,
      placements: [],
      newUuid: uuidOf,
    });
    const items = placements
      .flatMap(describeMachines)
      .sort((a, b) => compareNames(keyOf(a), keyOf(b)));
    printResult({ items, unplaced }, flags, (options) =>
      items.length > 0 ? table(items, planColumns, options) : undefined,
    );
    failIfUnplaced(unplaced);
  });
