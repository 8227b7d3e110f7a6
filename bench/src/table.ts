import { type Figure, isMet, median, ratioOf, type Target } from './figure';

const HEADINGS = ['Work', 'softmetal', 'Runs', 'Baseline', 'Ratio', 'Target'];

const number = (value: number): string =>
  value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function amount(samples: number[], unit: string): string {
  const middle = median(samples);
  return middle === undefined ? 'not run' : `${number(middle)} ${unit}`;
}

function bound({ of, atLeast, atMost }: Target, unit: string): string {
  const limit = atLeast === undefined ? `≤ ${number(atMost ?? Infinity)}` : `≥ ${number(atLeast)}`;
  return of === 'ratio' ? limit : `${limit} ${unit}`;
}

function row(figure: Figure): string[] {
  const { work, unit, samples, baseline, target } = figure;
  const ratio = ratioOf(figure);
  const met = isMet(figure);
  const verdict = met === undefined ? 'not judged' : met ? 'met' : '**missed**';
  return [
    work,
    amount(samples, unit),
    `${number(Math.min(...samples))}–${number(Math.max(...samples))}`,
    baseline ? `${baseline.name}: ${amount(baseline.samples, unit)}` : '',
    ratio === undefined ? '' : number(ratio),
    target ? `${bound(target, unit)}: ${verdict}` : '',
  ];
}

/** In Markdown, as docs/performance.md has it. */
export function table(figures: Figure[]): string {
  const rows = [HEADINGS, HEADINGS.map(() => '---'), ...figures.map(row)];
  return rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
