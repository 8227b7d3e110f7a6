import { resolve } from 'node:path';
import { Logger } from '@nestjs/common';
import { Option, type Command } from 'commander';
import { flag, hostOrAddress, parsedBy, switchFlag } from '@softmetal/command-line';
import { BmcProfile, scalars } from '@softmetal/contracts';
import { UsageError } from '@softmetal/errors';
import { VENDOR_NAMES } from '@softmetal/quirks';
import { ALWAYS_FULL, readEmulatorConfig, type EmulatorConfig } from './emulator-config';

export interface StandaloneFlags extends BmcProfile {
  standalone: boolean;
  background?: boolean;
  interface?: string;
  port: number;
  authFile?: string;
  config?: string;
  featureSet?: string;
}

/**
 * This differs from a fleet's folder, because each gateway removes the images that it does not
 * know.
 */
const MEDIA_DIR = '/var/lib/libvirt/images/softmetal-standalone';

const ONLY_STANDALONE = [
  '--interface',
  '--port',
  '--auth-file',
  '--config',
  '--feature-set',
  '--background',
  '--vendor',
  '--quirks',
  '--power-on-delay',
  '--power-off-delay',
  '--reset-time',
];
const ONLY_FLEET = [
  '--cluster-key-file',
  '--remove-cluster-key',
  '--bmc-address',
  '--redfish-port',
  '--redfish-http-port',
];

/** A flag of the other mode would do nothing, and for --auth-file that would be dangerous. */
function refuseMixedModes(program: Command): void {
  const { standalone } = program.opts<StandaloneFlags>();
  // The variables of a fleet may be set for the whole host.
  const [foreign, sources] = standalone ? [ONLY_FLEET, ['cli']] : [ONLY_STANDALONE, ['cli', 'env']];
  const given = program.options.find(
    (option) =>
      foreign.includes(option.long ?? '') &&
      sources.includes(program.getOptionValueSource(option.attributeName()) ?? ''),
  );
  if (!given) return;
  throw new UsageError(
    standalone
      ? `${given.long} does not go with --standalone, which takes -i and -p`
      : `${given.long} needs --standalone`,
  );
}

const delayFlag = (name: string, description: string): Option =>
  flag(`${name} <time>`, description).argParser(parsedBy(BmcProfile.shape.resetTime));

/** The names and defaults are sushy-emulator's. */
export function addStandaloneFlags(program: Command): void {
  program
    .optionsGroup('On its own:')
    .addOption(switchFlag('--standalone', 'serve the domains that already exist, with no fleet'))
    .addOption(
      flag('-i, --interface <address>', 'where Redfish listens (default: --bind)').argParser(
        hostOrAddress,
      ),
    )
    .addOption(
      flag('-p, --port <port>', 'its port: HTTP, or HTTPS with --ssl-certificate')
        // Kubernetes sets SOFTMETAL_PORT wherever a Service is named softmetal.
        .env('SOFTMETAL_LISTEN_PORT')
        .argParser(parsedBy(scalars.port))
        .default(8000),
    )
    .addOption(
      flag('--auth-file <file>', 'users, from "htpasswd -B" (default: anyone gets in)').argParser(
        (path) => resolve(path),
      ),
    )
    .option(
      '--config <file>',
      "sushy-emulator's configuration, which is read and never run (env: SUSHY_EMULATOR_CONFIG)",
    )
    .addOption(flag('--vendor <name>', 'the vendor that every BMC imitates').choices(VENDOR_NAMES))
    .addOption(
      flag('--quirks <list>', 'names from "softmetal get quirks", separated by commas').argParser(
        (list) =>
          parsedBy(BmcProfile.shape.quirks)(
            list
              .split(',')
              .map((name) => name.trim())
              .filter(Boolean),
          ),
      ),
    )
    .addOption(delayFlag('--power-on-delay', 'how long a machine is PoweringOn'))
    .addOption(delayFlag('--power-off-delay', 'how long it is PoweringOff'))
    .addOption(delayFlag('--reset-time', 'how long a BMC is away after a reset'))
    .addOption(new Option('--feature-set <name>').choices(['full', 'vmedia', 'minimum']).hideHelp())
    .addOption(new Option('--debug').implies({ logLevel: 'debug' }).hideHelp())
    .addOption(new Option('--background').hideHelp())
    .optionsGroup('Options:')
    .hook('preAction', () => {
      refuseMixedModes(program);
      const { standalone } = program.opts<StandaloneFlags>();
      if (standalone && program.getOptionValueSource('mediaDir') === 'default') {
        program.setOptionValue('mediaDir', MEDIA_DIR);
      }
    });
}

/** Gives each flag that is still at its default the value from sushy-emulator's variables or file. */
export async function applyConfig(program: Command): Promise<EmulatorConfig | undefined> {
  const { env } = process;
  const {
    background,
    featureSet = 'full',
    config: path = env.SUSHY_EMULATOR_CONFIG,
  } = program.opts<StandaloneFlags>();
  if (background) return undefined;
  const isSet = (name: string) => (program.getOptionValueSource(name) ?? 'default') !== 'default';
  const fill = (name: string, value: unknown) => {
    if (value && !isSet(name)) program.setOptionValueWithSource(name, value, 'config');
  };
  fill('libvirtUri', env.SUSHY_EMULATOR_LIBVIRT_URI);
  fill('libvirtUri', env.SUSHY_EMULATOR_LIBVIRT_URL);

  const config = path ? await readEmulatorConfig(path) : undefined;
  for (const [name, value] of Object.entries(config?.flags ?? {})) {
    // --bind is another way to give the interface.
    if (name !== 'interface' || program.getOptionValueSource('bind') !== 'cli') fill(name, value);
  }
  const logger = new Logger('standalone');
  for (const warning of config?.warnings ?? []) logger.warn(warning);
  if (featureSet !== 'full') logger.warn(`--feature-set is ignored: ${ALWAYS_FULL}`);
  if (config?.policy.verifyMedia === false) {
    logger.log(
      'the certificates of image servers are not verified: see SUSHY_EMULATOR_VMEDIA_VERIFY_SSL',
    );
  }
  return config;
}
