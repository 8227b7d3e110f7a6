import type * as z from 'zod';
import { BmcPassword, BmcUsername, Fleet, keyOf } from '@softmetal/contracts';
import { type Document, valueAt, within } from '../document';
import { withEmptyFields } from '../empty-fields';
import type { Issue } from '../problem';
import { type Context, findResource, type LoadedFleet, secretEntry } from '../resources';
import { validate } from '../schema/validate';
import { checkBareMetalHosts, readTemplates } from './bare-metal-hosts';
import { type Draft, draftOf } from './draft';
import { checkLabels, checkSelector } from './label-rules';
import { checkMachineSets } from './machine-set-rules';
import { checkBmcNetwork, checkNetworks } from './network-rules';

/** Other kinds are converted and then read here too, so every fleet meets the same rules. */
export function readFleet(document: Document, context: Context): LoadedFleet | undefined {
  const { data: fleet, known } = validate(Fleet, document, context.findings);
  const draft = draftOf(known);
  for (const { path, message } of checkRules(draft)) {
    context.findings.error(document.locate(path), message);
  }
  const { namespace } = draft.metadata;
  if (namespace === undefined) return undefined;
  const bmc = draft.bmc && resolveCredentials(draft.bmc, namespace, document, context);
  const templates = readTemplates(draft.machineSets, namespace, document, context);
  if (!fleet || !bmc) return undefined;
  const resolved = { ...fleet, spec: { ...fleet.spec, bmc } };
  return { ...withEmptyFields(resolved, document, context), templates, locate: document.locate };
}

function* checkRules(draft: Draft): Generator<Issue> {
  yield* checkLabels(draft.metadata.labels, ['metadata', 'labels']);
  yield* checkSelector(draft.hostSelector, ['spec', 'hostSelector']);
  yield* checkNetworks(draft.networks);
  yield* checkBmcNetwork(draft);
  yield* checkMachineSets(draft);
  yield* checkBareMetalHosts(draft);
}

type Bmc = Fleet['spec']['bmc'];

/** The fleet's `bmc`, with the login from the Secret in place of a secretRef. */
function resolveCredentials(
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
