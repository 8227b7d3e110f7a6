type Facts = Record<string, string | number | undefined>;

export function facts(all: Facts): string {
  const known = Object.entries(all).filter(([, value]) => value !== undefined && value !== '');
  const width = Math.max(...known.map(([name]) => name.length)) + 3;
  return known.map(([name, value]) => `${`${name}:`.padEnd(width)}${String(value)}`).join('\n');
}

export const indented = (text: string): string => text.replace(/^(?=.)/gm, '  ');
export const pairs = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map((pair) => pair.join('='))
    .join(', ');
export const paragraphs = (...parts: (string | false)[]): string =>
  parts.filter(Boolean).join('\n\n');
