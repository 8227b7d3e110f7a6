import { LineCounter } from 'yaml';
import { type Document, valueAt } from '../document';
import { formatPath, type Location, type Path } from '../problem';
import { GaveUp, type Offsets, SimpleReader } from './simple-reader';

/** The text's one document, or the place where SimpleReader gave up. */
export function readSimply(text: string, file: string): Document | { gaveUpAt: () => Location } {
  let lines: LineCounter | undefined;
  const place = (offset: number, path: Path): Location => {
    const { line, col } = (lines ??= linesOf(text)).linePos(offset);
    return { file, line, column: col, field: formatPath(path) };
  };
  let offsetAt: ((path: Path) => number) | undefined;
  try {
    return {
      value: new SimpleReader(text).read().value,
      locate: (path) => place((offsetAt ??= offsetsIn(text))(path), path),
    };
  } catch (error) {
    if (error instanceof GaveUp) return { gaveUpAt: () => place(error.offset, []) };
    throw error;
  }
}

function linesOf(text: string): LineCounter {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);
  return lines;
}

/** Reads the text a second time, which a file without mistakes is spared. */
function offsetsIn(text: string): (path: Path) => number {
  const offsets: Offsets = new Map();
  const root = new SimpleReader(text, offsets).read();
  return (path) => {
    let { value, offset }: { value: unknown; offset: number } = root;
    for (const key of path) {
      offset = offsets.get(value)?.get(key) ?? offset;
      value = valueAt(value, [key]);
    }
    return offset;
  };
}
