/** Both ends are included. */
export interface Span {
  readonly first: bigint;
  readonly last: bigint;
}

export const spanAt = (value: bigint): Span => ({ first: value, last: value });

/**
 * Taken numbers, as sorted spans that never touch. Numbers given in sequence merge into one span,
 * so the next free one is a binary search away however many are taken, in IPv6 too.
 */
export class RangeSet {
  private readonly spans: Span[] = [];

  add({ first, last }: Span): void {
    const start = this.indexReaching(first - 1n);
    let end = start;
    for (let span; (span = this.spans[end]) && span.first <= last + 1n; end++) {
      if (span.first < first) first = span.first;
      if (span.last > last) last = span.last;
    }
    if (end === start + 1) this.spans[start] = { first, last };
    else this.spans.splice(start, end - start, { first, last });
  }

  /** A span of the set, or of `alsoTaken`, that shares a number with `span`. */
  overlap(span: Span, alsoTaken: readonly Span[] = []): Span | undefined {
    const nearest = this.spans[this.indexReaching(span.first)];
    if (nearest && nearest.first <= span.last) return nearest;
    return alsoTaken.find(({ first, last }) => first <= span.last && span.first <= last);
  }

  firstFree(within: Span, alsoTaken?: readonly Span[]): bigint | undefined {
    for (let value = within.first; value <= within.last;) {
      const taken = this.overlap(spanAt(value), alsoTaken);
      if (!taken) return value;
      value = taken.last + 1n;
    }
    return undefined;
  }

  lastFree(within: Span, alsoTaken?: readonly Span[]): bigint | undefined {
    for (let value = within.last; value >= within.first;) {
      const taken = this.overlap(spanAt(value), alsoTaken);
      if (!taken) return value;
      value = taken.first - 1n;
    }
    return undefined;
  }

  /** The index of the first span that ends at or after `value`. */
  private indexReaching(value: bigint): number {
    let low = 0;
    let high = this.spans.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.spans[middle]?.last ?? value) < value) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
