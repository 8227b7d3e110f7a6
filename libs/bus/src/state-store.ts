import type { StoredMsg } from 'nats';
import {
  eventType,
  FleetRecord,
  HostPolicy,
  keyOf,
  Placement,
  subjects,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { retry } from '@softmetal/retry';
import type { Bus } from './bus';
import { decode, validate } from './envelope';
import { isJetStreamError, JetStreamCode } from './errors';
import { STATE_STREAM } from './streams';
import { Tail } from './tail';

/** Somebody else wrote first. Nothing was stored: refresh, and decide again. */
export class ConflictError extends Error {
  override readonly name = 'ConflictError';
  override readonly message = 'the state stream has moved on';
}

/** A conflict means that another writer made progress, so retrying at once cannot spin. */
export const retryOnConflict = <T>(work: () => Promise<T>): Promise<T> =>
  retry(work, { when: (error) => error instanceof ConflictError, maxDelayMs: 0 });

/**
 * The newest record of each subject of the state stream. A write succeeds only if this store has
 * read every message in the stream, which makes several schedulers safe without a leader. Use it
 * from one task at a time, because a refresh between a decision and its write would defeat that
 * check.
 */
export class StateStore {
  readonly fleets = new Map<string, FleetRecord>();
  readonly policies = new Map<string, HostPolicy>();
  readonly placements = new Map<string, Placement>();
  /** Changes whenever a record does. */
  version = 0;
  /** When the stream was last read from its start, by performance.now(). */
  readFromStartAtMs = 0;

  private readonly tail: Tail;

  constructor(private readonly bus: Bus) {
    this.tail = new Tail(bus, STATE_STREAM);
  }

  onChange(wake: () => void): void {
    this.tail.onGrowth(wake);
  }

  refresh(): Promise<void> {
    return this.tail.read({
      reset: () => {
        this.readFromStartAtMs = performance.now();
        this.fleets.clear();
        this.policies.clear();
        this.placements.clear();
        this.version++;
      },
      take: (message) => this.fold(message),
    });
  }

  async putFleet(record: FleetRecord): Promise<void> {
    await this.append(subjects.fleet(record.fleet.metadata), 'fleet', record);
    this.keep(this.fleets, keyOf(record.fleet.metadata), record);
  }

  async putPolicy(policy: HostPolicy): Promise<void> {
    await this.append(subjects.hostPolicy(policy.host), 'host', policy);
    this.keep(this.policies, policy.host, policy);
  }

  async putPlacement(placement: Placement): Promise<void> {
    await this.append(subjects.placement(placement.host), 'placement', placement);
    this.keep(this.placements, placement.host, placement);
  }

  /** The record and the version change together, because callers cache by `version`. */
  private keep<T>(records: Map<string, T>, key: string, record: T): void {
    records.set(key, record);
    this.version++;
  }

  /** Sends no Nats-Msg-Id: deduplication runs first, and would tell the loser that it won. */
  private async append(subject: string, name: string, record: object): Promise<void> {
    if (this.tail.hasNewServer) throw new ConflictError();
    try {
      this.tail.position = await this.bus.store(subject, name, record, this.tail.position);
    } catch (cause) {
      throw isJetStreamError(cause, JetStreamCode.wrongLastSequence) ? new ConflictError() : cause;
    }
  }

  /** A record that cannot be read may hold claims, so nothing is planned past it. */
  private fold({ subject, seq, data: bytes }: StoredMsg): void {
    try {
      const { type, data } = decode(bytes);
      if (type === eventType('fleet')) {
        const record = validate(FleetRecord, data, 'not a fleet');
        this.keep(this.fleets, keyOf(record.fleet.metadata), record);
      } else if (type === eventType('host')) {
        const policy = validate(HostPolicy, data, 'not a host policy');
        this.keep(this.policies, policy.host, policy);
      } else {
        const placement = validate(Placement, data, 'not a placement');
        this.keep(this.placements, placement.host, placement);
      }
    } catch (cause) {
      throw new Error(
        `message ${seq} of stream ${STATE_STREAM} (${subject}) is damaged, or from a later ` +
          `release: ${messageOf(cause)}`,
        { cause },
      );
    }
  }
}
