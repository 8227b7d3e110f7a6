/** Writes the Fleet's JSON Schema, for editors, from the zod schema. */
import { mkdir, writeFile } from 'node:fs/promises';
import { fleetJsonSchema } from '@softmetal/manifests';

await mkdir('schema', { recursive: true });
await writeFile('schema/fleet.schema.json', `${JSON.stringify(fleetJsonSchema(), undefined, 2)}\n`);
