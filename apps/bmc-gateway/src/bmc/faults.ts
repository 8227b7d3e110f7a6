/** Decides which requests a BMC fails on purpose. What that looks like is up to each protocol. */
import { createHash, randomInt } from 'node:crypto';
import * as z from 'zod';
import {
  Fault,
  type FaultRule,
  type FaultTarget,
  MAX_FAULTS,
  millisecondsOf,
  type Protocol,
} from '@softmetal/contracts';
import { ConflictError } from './errors';

/** `seen` counts the requests that have matched, so that a rate goes on where it was after a restart. */
export const StoredFault = Fault.extend({ seen: z.int() });
export type StoredFault = z.infer<typeof StoredFault>;

/** The targets that a request counts as. `change` marks one that `ignore` can apply to. */
export type RequestKinds = readonly (FaultTarget | 'change')[];

/** A number from 0 up to 1 that depends on nothing but its arguments. */
const draw = (seed: number, index: number): number =>
  createHash('sha256').update(`${seed} ${index}`).digest().readUInt32BE() / 2 ** 32;

const isLive = ({ until, remaining }: Fault): boolean =>
  remaining !== 0 && (until === undefined || Date.parse(until) > Date.now());

export class Faults {
  #faults: readonly StoredFault[];
  #isSaveQueued = false;
  #saved = Promise.resolve();

  constructor(
    stored: readonly StoredFault[],
    private readonly save: (faults: readonly StoredFault[]) => Promise<void>,
  ) {
    this.#faults = stored;
  }

  /** Each request asks this first, so it reads no clock. */
  get isEmpty(): boolean {
    return this.#faults.length === 0;
  }

  get live(): Fault[] {
    return this.#faults.filter(isLive).map(({ seen, ...fault }) => fault);
  }

  /** Returns false if a fault with this ID has been added before. */
  async add(id: string, { for: span, ...rule }: FaultRule): Promise<boolean> {
    const live = this.#faults.filter(isLive);
    if (live.some((fault) => fault.id === id)) return false;
    if (live.length >= MAX_FAULTS)
      throw new ConflictError(`a BMC takes at most ${MAX_FAULTS} faults: clear them first`);
    const fault = {
      id,
      ...rule,
      seed: rule.rate && (rule.seed ?? randomInt(2 ** 32)),
      remaining: rule.times,
      until: span && new Date(Date.now() + millisecondsOf(span)).toISOString(),
      seen: 0,
    };
    await this.#change([...live, fault]);
    return true;
  }

  /** Returns how many were still in force. */
  async clear(): Promise<number> {
    const { length } = this.live;
    if (!this.isEmpty) await this.#change([]);
    return length;
  }

  /**
   * Returns the oldest fault that strikes this request. Its count is on disk by then, so no restart
   * makes it strike more often than it was asked to.
   */
  async take(protocol: Protocol, kinds: RequestKinds): Promise<Fault | undefined> {
    let struck: Fault | undefined;
    const next = this.#faults.filter(isLive).map((fault) => {
      const { on, ignore, rate, seed = 0, seen, remaining } = fault;
      const matches = kinds.includes(on) && (!ignore || kinds.includes('change'));
      if (struck || !matches || protocol !== (fault.protocol ?? protocol)) return fault;
      if (rate === undefined || draw(seed, seen) < rate) struck = fault;
      if (rate === undefined && remaining === undefined) return fault;
      return { ...fault, seen: seen + 1, remaining: remaining && remaining - (struck ? 1 : 0) };
    });
    const isSame = this.#faults.every((fault, index) => fault === next[index]);
    // On a full disk, the fault still strikes.
    if (!isSame) await this.#change(next.filter(isLive)).catch(() => undefined);
    return struck;
  }

  /** Changes that come during one write share the next. */
  #change(faults: readonly StoredFault[]): Promise<void> {
    this.#faults = faults;
    if (this.#isSaveQueued) return this.#saved;
    this.#isSaveQueued = true;
    const write = (): Promise<void> => {
      this.#isSaveQueued = false;
      return this.save(this.#faults);
    };
    return (this.#saved = this.#saved.then(write, write));
  }
}
