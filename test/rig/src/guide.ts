import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repositoryRoot } from './paths';

/** Returns the first code block of a guide that holds `text`, so that the tests run what users copy. */
export function blockOf(guide: string, text: string): string {
  const page = readFileSync(join(repositoryRoot, 'docs/guides', `${guide}.md`), 'utf8');
  const blocks = [...page.matchAll(/^```\w+\n([^]*?)^```/gm)].map(([, block]) => block);
  const block = blocks.find((each) => each?.includes(text));
  if (!block) throw new Error(`No code block of docs/guides/${guide}.md holds "${text}".`);
  return block;
}
