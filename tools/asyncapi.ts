/** Writes the AsyncAPI document from the zod schemas. */
import { writeFile } from 'node:fs/promises';
import { asyncApiDocument } from '@softmetal/contracts';

await writeFile('docs/asyncapi.json', `${JSON.stringify(asyncApiDocument(), undefined, 2)}\n`);
