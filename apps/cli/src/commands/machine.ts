import { Argument, Command } from 'commander';
import { BootDevice, type BmcSettings, MediaSlot, PowerAction } from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { addClientFlags, type ClientFlags, refOf, withClient } from '../client/client';
import { type OutputFlags, printResult, resultOption } from '../output/format';
import { print } from '../output/terminal';

const onMachine = (name: string): Command =>
  addClientFlags(new Command(name))
    .argument('<machine>')
    .option('-n, --namespace <namespace>', "the machine's namespace");

export const power = onMachine('power')
  .addArgument(new Argument('<action>').choices(PowerAction.options))
  .action((name: string, action: PowerAction, flags: ClientFlags) =>
    withClient(flags, async (client) => {
      print((await client.call('machine.power', { ...refOf(name, flags), action })).power);
    }),
  );

type Flags = ClientFlags & OutputFlags;

/** Without a change, it only shows the settings. */
function configure(
  name: string,
  flags: Flags,
  change: object | undefined,
  show: (settings: BmcSettings) => string,
): Promise<void> {
  return withClient(flags, async (client) => {
    const request = { ...refOf(name, flags), ...change };
    const settings = await client.call(change ? 'machine.configure' : 'machine.settings', request);
    printResult(settings, flags, () => show(settings));
  });
}

export const boot = onMachine('boot')
  .addArgument(new Argument('[device]').choices([...BootDevice.options, 'none']))
  .option('--always', 'for every boot from now on (default: only the next)')
  .addOption(resultOption())
  .action((name: string, device: string | undefined, flags: Flags & { always?: boolean }) => {
    const lasts = flags.always ? 'continuous' : 'once';
    const wanted = device === 'none' ? { device: null, lasts: 'disabled' } : { device, lasts };
    return configure(
      name,
      flags,
      device === undefined ? undefined : { boot: wanted },
      ({ boot }) =>
        boot.device === null || boot.lasts === 'disabled'
          ? 'its own boot order'
          : `${boot.device}, ${boot.lasts === 'once' ? 'once' : 'always'}`,
    );
  });

export const media = onMachine('media')
  .addArgument(new Argument('[action]').choices(['insert', 'eject']))
  .argument('[url]', 'the image to insert')
  .option('--usb', 'the USB port (default: the CD drive)')
  .addOption(resultOption())
  .action(
    (
      name: string,
      action: string | undefined,
      url: string | undefined,
      flags: Flags & { usb?: boolean },
    ) => {
      if ((action === 'insert') !== (url !== undefined))
        throw new UsageError('give insert with a URL, or eject without one');
      const medium = { slot: flags.usb ? 'usb' : 'cd', url: url ?? null };
      return configure(name, flags, action === undefined ? undefined : { medium }, (settings) =>
        MediaSlot.options
          .map((slot) => `${slot}: ${settings.media[slot]?.url ?? 'empty'}`)
          .join('\n'),
      );
    },
  );
