import { BmcPassword, BmcUsername, type Fleet, keyOf } from '@softmetal/contracts';
import type * as z from 'zod';
import { type Document, valueAt, within } from '../document';
import { type Context, findResource, secretEntry } from '../resources';
import { validate } from '../schema/validate';

type Bmc = Fleet['spec']['bmc'];

/** The fleet's `bmc`, with the login from the Secret in place of a secretRef. */
export function resolveCredentials(
  written: Bmc,
  namespace: string,
  document: Document,
  context: Context,
): Bmc {
  const { findings } = context;
  const { locate, value } = within(document, ['spec', 'bmc']);
  const { secretRef: outerRef, ...bmc } = written;
  const { secretRef: innerRef, username, password } = bmc.credentials ?? {};
  const ref = innerRef ?? outerRef;
  if (!ref) {
    if (valueAt(value, ['credentials', 'password']) === null) {
      const message = 'is empty, so each machine gets its own; quote one that starts with "#"';
      findings.warn(locate(['credentials', 'password']), message);
    }
    return bmc;
  }

  const location = locate(innerRef ? ['credentials', 'secretRef'] : ['secretRef']);
  if ((innerRef && outerRef) || username !== undefined || password !== undefined) {
    findings.error(location, 'give either one secretRef, or a username and password');
    return bmc;
  }
  const wanted = { name: ref.name, namespace: ref.namespace ?? namespace };
  const secret = findResource(context, 'Secret', wanted);
  if (!secret) {
    findings.error(location, `Secret ${keyOf(wanted)} is not in the files given; add it to them`);
    return bmc;
  }

  const read = (key: string, schema: z.ZodType<string>) => {
    const entry = secretEntry(secret, key, findings);
    if (!entry) return undefined;
    // `echo secret | base64` adds a line end, which no BMC login can hold.
    const text = typeof entry.value === 'string' ? entry.value.replace(/\r?\n$/, '') : entry.value;
    return validate(schema, { ...entry, value: text }, findings).data;
  };
  return {
    ...bmc,
    credentials: {
      username: read('username', BmcUsername),
      password: read('password', BmcPassword),
    },
  };
}
