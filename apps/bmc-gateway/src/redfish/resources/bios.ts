/** Bios, its settings object and attribute registry, and SecureBoot. Changes apply at the next boot. */
import * as z from 'zod';
import { BIOS_ATTRIBUTES, type Bmc } from '../../bmc';
import { RedfishError } from '../errors';
import { parseParameters, parsePatch } from '../http/bodies';
import { representationOf } from '../http/conditions';
import { pathFor, type Route } from '../http/route';
import { action, collection, link, resource, typeOf, type Resource } from '../schemas';
import { REGISTRIES, SYSTEM } from './paths';

const BIOS = `${SYSTEM}/Bios`;
const SETTINGS = `${BIOS}/Settings`;
const SECURE_BOOT = `${SYSTEM}/SecureBoot`;
const RESET_BIOS = 'Bios.ResetBios';

const REGISTRY = 'BiosAttributeRegistry.1.0.0';
const REGISTRY_FILE = `${REGISTRIES}/${REGISTRY}`;
const REGISTRY_CONTENT = `${REGISTRY_FILE}/${REGISTRY}`;

const ApplyTime = z.enum(['OnReset']);

const WRITABLE_SETTINGS = {
  Attributes: z.strictObject(BIOS_ATTRIBUTES).partial(),
  '@Redfish.SettingsApplyTime': z.strictObject({ ApplyTime }),
};

const RESET_KEYS = 'SecureBoot.ResetKeys';
const ResetKeysType = z.enum(['ResetAllKeysToDefault', 'DeleteAllKeys']);

const settings = (bmc: Bmc): Resource =>
  resource('Bios', pathFor(SETTINGS, bmc), 'BIOS settings for the next boot', {
    AttributeRegistry: REGISTRY,
    Attributes: { ...bmc.bios, ...bmc.pendingBios },
  });

function bios(bmc: Bmc): Resource {
  const path = pathFor(BIOS, bmc);
  // sushy takes the If-Match of a change from this annotation, and from nowhere else.
  const needsEtag = bmc.profile.quirks.includes('etag-required');
  return resource('Bios', path, 'BIOS settings', {
    AttributeRegistry: REGISTRY,
    Attributes: bmc.bios,
    '@Redfish.Settings': {
      '@odata.type': typeOf('Settings'),
      SettingsObject: link(pathFor(SETTINGS, bmc)),
      SupportedApplyTimes: ApplyTime.options,
      ...(needsEtag && { ETag: representationOf(settings(bmc)).headers.etag }),
    },
    Actions: action(path, RESET_BIOS),
  });
}

const registryFile = resource('MessageRegistryFile', REGISTRY_FILE, 'BIOS attribute registry', {
  Registry: REGISTRY,
  Languages: ['en'],
  Location: [{ Language: 'en', Uri: REGISTRY_CONTENT }],
});

function entryOf(schema: z.core.JSONSchema.BaseSchema): object {
  const { description: HelpText, enum: values } = schema;
  if (values)
    return { Type: 'Enumeration', HelpText, Value: values.map((ValueName) => ({ ValueName })) };
  if (schema.type === 'integer')
    return { Type: 'Integer', HelpText, LowerBound: schema.minimum, UpperBound: schema.maximum };
  return { Type: 'String', HelpText, MinLength: schema.minLength, MaxLength: schema.maxLength };
}

/** A registry is a file and not a resource, so it has no `@odata.id`. */
const registry = {
  '@odata.type': typeOf('AttributeRegistry'),
  Id: REGISTRY,
  Name: 'BIOS attribute registry',
  Language: 'en',
  OwningEntity: 'softmetal',
  RegistryVersion: '1.0.0',
  RegistryEntries: {
    Attributes: Object.entries(BIOS_ATTRIBUTES).map(([name, schema]) => ({
      AttributeName: name,
      ...entryOf(z.toJSONSchema(schema)),
      ReadOnly: false,
      ResetRequired: true,
    })),
  },
};

function secureBoot(bmc: Bmc): Resource {
  const path = pathFor(SECURE_BOOT, bmc);
  return resource('SecureBoot', path, 'UEFI Secure Boot', {
    SecureBootEnable: bmc.firmware.secureBoot,
    SecureBootCurrentBoot: bmc.runningFirmware.secureBoot ? 'Enabled' : 'Disabled',
    SecureBootMode: bmc.hasSecureBootKeys ? 'UserMode' : 'SetupMode',
    Actions: action(path, RESET_KEYS, {
      'ResetKeysType@Redfish.AllowableValues': ResetKeysType.options,
    }),
  });
}

export const biosRoutes: Route[] = [
  { path: BIOS, get: ({ bmc }) => bios(bmc) },
  {
    path: SETTINGS,
    get: ({ bmc }) => settings(bmc),
    patch({ bmc }, body, current) {
      const { Attributes } = parsePatch(WRITABLE_SETTINGS, body, current);
      if (!Attributes) throw new RedfishError('NoOperation');
      return bmc.changeBios(Attributes);
    },
  },
  {
    path: `${BIOS}/Actions/${RESET_BIOS}`,
    act({ bmc }, body) {
      parseParameters(RESET_BIOS, {}, body);
      return bmc.resetBios();
    },
  },
  {
    path: SECURE_BOOT,
    get: ({ bmc }) => secureBoot(bmc),
    patch({ bmc }, body, current) {
      const change = parsePatch({ SecureBootEnable: z.boolean() }, body, current);
      return bmc.changeFirmware({ secureBoot: change.SecureBootEnable });
    },
  },
  {
    path: `${SECURE_BOOT}/Actions/${RESET_KEYS}`,
    act({ bmc }, body) {
      const type = parseParameters(RESET_KEYS, { ResetKeysType }, body).ResetKeysType;
      return bmc.resetSecureBootKeys({ enrolled: type === 'ResetAllKeysToDefault' });
    },
  },
  // DMTF's own registries are not listed: a client would go to the Internet for them.
  {
    path: REGISTRIES,
    get: () => collection('MessageRegistryFile', REGISTRIES, [link(REGISTRY_FILE)]),
  },
  { path: REGISTRY_FILE, get: () => registryFile },
  { path: REGISTRY_CONTENT, get: () => registry },
];
