import type { StoredMsg } from 'nats';
import {
  eventType,
  FleetRecord,
  HostPolicy,
  keyOf,
  Placement,
  subjects,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import type { Bus } from './bus';
import { decode, validate } from './envelope';
import { isJetStreamError, JetStreamCode } from './errors';
import { STATE_STREAM } from './streams';
import { Tail } from './tail';

/** Somebody else wrote first. Nothing was stored: refresh, and decide again. */
export class ConflictError extends Error {
  override readonly name = 'ConflictError';
}

/**
 * The state stream, folded. A write succeeds only if the stream holds nothing that this fold
 * lacks, which is what makes several schedulers safe with no leader. Use it from one task at a
 * time: a refresh between a decision and its write would defeat that check.
 */
export class StateStore {
  readonly fleets = new Map<string, FleetRecord>();
  readonly policies = new Map<string, HostPolicy>();
  readonly placements = new Map<string, Placement>();
  /** Changes whenever the fold does. */
  version = 0;
  /** When the stream was last read from its start, by performance.now(). */
  foldedSinceMs = 0;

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
        this.foldedSinceMs = performance.now();
        this.fleets.clear();
        this.policies.clear();
        this.placements.clear();
        this.version++;
      },
      take: (message) => this.fold(message),
    });
  }

  /** Runs `work` again, on a fresh fold, each time that somebody else has written first. */
  async retrying<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        // A conflict means that the other writer made progress, so this cannot spin.
        if (!(error instanceof ConflictError)) throw error;
        await this.refresh();
      }
    }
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

  /** In one step: whoever keeps something by `version` must never see the one without the other. */
  private keep<T>(records: Map<string, T>, key: string, record: T): void {
    records.set(key, record);
    this.version++;
  }

  /** Sends no Nats-Msg-Id: deduplication runs first, and would tell the loser that it won. */
  private async append(subject: string, name: string, record: object): Promise<void> {
    try {
      this.tail.position = await this.bus.store(subject, name, record, this.tail.position);
    } catch (cause) {
      if (!isJetStreamError(cause, JetStreamCode.wrongLastSequence)) throw cause;
      throw new ConflictError('the state stream has moved on', { cause });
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
