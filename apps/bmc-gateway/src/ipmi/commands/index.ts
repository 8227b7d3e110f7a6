import { UnavailableError, UnsupportedError } from '../../bmc';
import { Completion, type Reply, type Request } from '../message';
import { Privilege } from '../session';
import { bootOptionCommands } from './boot-options';
import { channelCommands } from './channel';
import { chassisCommands } from './chassis';
import type { Context } from './command';
import { deviceCommands } from './device';

export type { Context };

const COMMANDS = [...channelCommands, ...deviceCommands, ...chassisCommands, ...bootOptionCommands];

/** Always gives a reply: a console that gets none waits, resends, and learns nothing. */
export async function execute(
  { netFn, command: code, data }: Request,
  context: Context,
  onError: (error: unknown) => void,
): Promise<Reply> {
  const command = COMMANDS.find((known) => known.netFn === netFn && known.code === code);
  if (!command) return [Completion.invalidCommand];
  const privilege = context.session?.privilege ?? Privilege.none;
  if (privilege < command.privilege) return [Completion.insufficientPrivilege];
  if (data.length < command.minBytes) return [Completion.invalidLength];
  try {
    return await command.run(data, context);
  } catch (error) {
    if (error instanceof UnavailableError) return [Completion.destinationUnavailable];
    if (error instanceof UnsupportedError) return [Completion.invalidField];
    onError(error);
    return [Completion.unspecified];
  }
}
