import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';

export const shippedSchema = JSON.parse(readFileSync('schema/fleet.schema.json', 'utf8'));

const validate = new Ajv({ allErrors: true, allowUnionTypes: true }).compile(shippedSchema);

/** What an editor underlines in a Fleet. */
export const complaintsAbout = (value) =>
  validate(value) ? [] : validate.errors.map((error) => `${error.instancePath} ${error.keyword}`);
