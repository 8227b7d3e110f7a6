/** Request bodies in, the model's terms out. A body with any fault is refused whole. */
import { z } from 'zod';
import { type BootOverride, type Machine, NO_OVERRIDE, type PowerAction } from '../bmc';
import { RedfishError } from './errors';
import { system } from './resources';
import { modeOf, OVERRIDE_SPANS, RESET_TYPES, targetsOf } from './vocabulary';

const JsonObject = z.record(z.string(), z.unknown());

const shown = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value);

const allowed = (choices: Map<string, unknown>): string =>
  `The allowed values are ${[...choices.keys()].join(', ')}.`;

/** Without annotations, which clients send back with the object that they read. */
function propertiesOf(value: unknown, name?: string): Record<string, unknown> {
  const { data } = JsonObject.safeParse(value);
  if (data) return Object.fromEntries(Object.entries(data).filter(([key]) => !key.includes('@')));
  throw name
    ? new RedfishError('PropertyValueTypeError', [shown(value), name])
    : new RedfishError('UnrecognizedRequestBody');
}

function choose<T>(choices: Map<string, T>, value: unknown, name: string): T {
  const choice = typeof value === 'string' ? choices.get(value) : undefined;
  if (choice !== undefined) return choice;
  throw new RedfishError('PropertyValueNotInList', [shown(value), name], allowed(choices));
}

const RESET = 'ComputerSystem.Reset';

export function parseReset(body: unknown): PowerAction {
  const { ResetType: type, ...others } = propertiesOf(body ?? {});
  const [other] = Object.keys(others);
  if (other !== undefined) throw new RedfishError('ActionParameterUnknown', [RESET, other]);
  const action = typeof type === 'string' ? RESET_TYPES.get(type) : undefined;
  if (action) return action;
  const hint = allowed(RESET_TYPES);
  throw type === undefined
    ? new RedfishError('ActionParameterMissing', [RESET, 'ResetType'], hint)
    : new RedfishError('ActionParameterValueNotInList', [shown(type), 'ResetType', RESET], hint);
}

export function parseSystemPatch(body: unknown, machine: Machine): Partial<BootOverride> {
  const { Boot: boot = {}, ...others } = propertiesOf(body);
  const [other] = Object.keys(others);
  if (other !== undefined) {
    const exists = Object.hasOwn(system(machine, 'Off', NO_OVERRIDE), other);
    throw new RedfishError(exists ? 'PropertyNotWritable' : 'PropertyUnknown', [other]);
  }

  const properties = Object.entries(propertiesOf(boot, 'Boot'));
  if (properties.length === 0) throw new RedfishError('NoOperation');
  const change: Partial<BootOverride> = {};
  for (const [name, value] of properties) {
    if (name === 'BootSourceOverrideTarget')
      change.device = choose(targetsOf(machine), value, name);
    else if (name === 'BootSourceOverrideEnabled')
      change.lasts = choose(OVERRIDE_SPANS, value, name);
    else if (name === 'BootSourceOverrideMode')
      choose(new Map([[modeOf(machine), true]]), value, name);
    // Ironic clears this with every change, and it is never set.
    else if (name !== 'HttpBootUri' || value !== null)
      throw new RedfishError('PropertyUnknown', [name]);
  }
  return change;
}
