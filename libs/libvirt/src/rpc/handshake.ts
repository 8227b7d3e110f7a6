import { proceduresOf, type Caller } from './procedure';
import type { Driver } from './uri';
import { array, int, nothing, optional, string, struct, uint } from './xdr';

// Every daemon serves these.
const procedure = proceduresOf('qemu');
const listAuth = procedure('AuthList', 66, nothing, array(int));
const authPolkit = procedure('AuthPolkit', 70, nothing, nothing);
const open = procedure('ConnectOpen', 1, struct({ uri: optional(string), flags: uint }), nothing);

const AUTH_NONE = 0;
const AUTH_POLKIT = 2;

/** Authenticates, and opens `driver`. The daemon serves nothing else before that. */
export async function handshake(connection: Caller, driver: Driver): Promise<void> {
  const methods = await connection.call(listAuth, undefined);
  if (methods.includes(AUTH_POLKIT)) {
    await connection.call(authPolkit, undefined);
  } else if (methods.length > 0 && !methods.includes(AUTH_NONE)) {
    throw new Error('it asks for SASL; set auth_unix_rw to "polkit" or "none"');
  }
  await connection.call(open, { uri: `${driver}:///system`, flags: 0 });
}
