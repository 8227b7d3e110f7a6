import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { Bus } from '@softmetal/bus';
import { DEFAULT_NAMESPACE, type FleetRef, RequestError } from '@softmetal/contracts';
import { findNatsUrl, flags, SYSTEM_STATE_DIR } from '@softmetal/process';

export interface ClientFlags {
  stateDir: string;
  natsUrl?: string;
  namespace?: string;
}

export function addClientFlags(command: Command): Command {
  return command.addOption(flags.stateDir()).addOption(flags.natsUrl());
}

/** Takes NAME, or NAMESPACE/NAME as lists print it. */
export function refOf(
  text: string,
  { namespace = DEFAULT_NAMESPACE }: { namespace?: string },
): FleetRef {
  const slash = text.indexOf('/');
  if (slash < 0) return { namespace, name: text };
  return { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export async function withBus<T>(where: ClientFlags, work: (bus: Bus) => Promise<T>): Promise<T> {
  const bus = await findNatsUrl(where)
    .then((url) => Bus.connect({ url, source: '/softmetal/cli' }))
    .catch((error: unknown) => {
      if (!(error instanceof RequestError) || where.natsUrl !== undefined) throw error;
      const hint =
        process.getuid?.() !== 0 && existsSync(SYSTEM_STATE_DIR)
          ? 'If root started softmetal, run this command with sudo.'
          : 'Start softmetal with "softmetal up".';
      throw new RequestError(error.code, `${error.message}. ${hint}`);
    });
  try {
    return await work(bus);
  } finally {
    await bus.close();
  }
}
