import { Fleet } from '@softmetal/contracts';
import { SERVER_METADATA } from '../resources';
import { type JsonSchema, jsonSchemaOf } from '../schema/json-schema';

const IGNORED = { description: 'Written by the server, and ignored in a file.' };

/** For editors. Rules that span fields, and the syntax of addresses, are left to the reader. */
export function fleetJsonSchema(): JsonSchema {
  const fleet = jsonSchemaOf(Fleet);
  const metadata = fleet.properties?.metadata;
  const added = Object.fromEntries(SERVER_METADATA.map((name) => [name, IGNORED]));
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'softmetal Fleet',
    ...fleet,
    description: 'Networks, and sets of virtual machines that each have a Redfish and IPMI BMC.',
    properties: {
      ...fleet.properties,
      metadata: { ...metadata, properties: { ...metadata?.properties, ...added } },
      status: IGNORED,
    },
  };
}
