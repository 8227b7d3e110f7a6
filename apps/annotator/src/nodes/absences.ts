import { SILENT_AFTER_MS } from '@softmetal/contracts';

/**
 * Tells a host that is gone from a store that is down or was lost: a Node is given up only after
 * it has gone unheard for a while, and other hosts were heard all that time.
 */
export class Absences {
  private sinceMs = new Map<string, number>();

  /** Returns the Nodes to give up. */
  observe(nodes: string[], heard: ReadonlySet<string>, nowMs: number): Set<string> {
    const unheard = heard.size > 0 ? nodes.filter((name) => !heard.has(name)) : [];
    this.sinceMs = new Map(unheard.map((name) => [name, this.sinceMs.get(name) ?? nowMs]));
    return new Set(
      [...this.sinceMs]
        .filter(([, since]) => nowMs - since > SILENT_AFTER_MS)
        .map(([name]) => name),
    );
  }

  /** For a time in which nobody could have been heard. */
  forget(): void {
    this.sinceMs.clear();
  }
}
