import { rm } from 'node:fs/promises';
import { Logger, type INestApplicationContext } from '@nestjs/common';
import type { Keyring } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { Loop } from '@softmetal/retry';
import { UnavailableError } from '../bmc/errors';
import { Ports } from '../ports/ports';
import { Discovery } from './discovery';
import { Registry } from './registry';

const PERIOD_MS = 60_000;

/**
 * Takes up each new set of the host's secrets. If `formerKeyFile` is given, it also removes that
 * copy of the cluster key, once no BMC needs it.
 */
export function followKeyring(
  app: INestApplicationContext,
  keyring: Keyring,
  formerKeyFile: string | undefined,
): void {
  const logger = new Logger('keys');
  const [ports, discovery, registry] = [app.get(Ports), app.get(Discovery), app.get(Registry)];
  let applied: Keyring['secrets'];

  async function pass(): Promise<void> {
    const { secrets } = keyring;
    if (!secrets || secrets === applied) return;
    await ports.renewCertificates();
    // This also seals again whatever a BMC has stored under the cluster key.
    await discovery.enrolAgain();
    if (formerKeyFile !== undefined && keyring.clusterKey) {
      await discovery.refresh();
      if (!registry.all().every(({ bmc }) => bmc.machine.uuid in secrets.machines)) return;
      await rm(formerKeyFile);
      logger.log(`removed ${formerKeyFile}: this host has keys of its own now`);
    }
    applied = secrets;
  }

  const loop = new Loop({
    periodMs: PERIOD_MS,
    pass,
    onError: (error) => {
      if (!(error instanceof UnavailableError)) logger.error(messageOf(error));
    },
  });
  keyring.watch(loop.wake);
  loop.wake();
}
