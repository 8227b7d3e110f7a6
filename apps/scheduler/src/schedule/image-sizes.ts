import { Injectable, Logger } from '@nestjs/common';
import { Bus } from '@softmetal/bus';
import {
  displayName,
  type Fleet,
  type FleetRecord,
  type Image,
  imageKey,
  ImageSize,
  missingFeature,
  subjects,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { selectsHost, sizingImages } from '@softmetal/planner';
import { backoffMs } from '@softmetal/retry';
import { memoize } from '../memoize';
import type { Writer } from '../state/cluster-store';
import type { AssessedHost } from '../state/hosts';
import type { Snapshot } from '../state/snapshot';

/**
 * Commands wait while an image is measured. An agent that needs longer caches its answer for the
 * retry.
 */
const TIMEOUT_MS = 4000;
const BACKOFF = { firstDelayMs: 5000, maxDelayMs: 300_000 };
/** A URL is the same image everywhere, so few hosts are asked. A volume can differ, so all are. */
const HOSTS_FOR_A_URL = 3;

type Hosts = ReadonlyMap<string, AssessedHost>;

const unmeasuredOf = memoize(({ fleet, imageMiB, state }: FleetRecord): [string, Image][] =>
  state === 'active' ? [...sizingImages(fleet)].filter(([key]) => !imageMiB?.[key]) : [],
);

/**
 * Asks the hosts for the size of each image that a disk takes its size from, so that the planner
 * can count it.
 */
@Injectable()
export class ImageSizes {
  private readonly logger = new Logger('images');
  /** A fleet that is applied again has a new record, and so is tried at once. */
  private readonly retries = new WeakMap<FleetRecord, { failures: number; atMs: number }>();

  constructor(private readonly bus: Bus) {}

  isDue(snapshot: Snapshot): boolean {
    return this.dueRecords(snapshot).length > 0;
  }

  /** Adds the missing sizes to the stored records. A fleet's generation stays as it is. */
  async measureDue(snapshot: Snapshot, writer: Writer): Promise<void> {
    const due = this.dueRecords(snapshot);
    for (const record of await Promise.all(
      due.map((each) => this.measured(each, snapshot.hosts)),
    )) {
      if (!due.includes(record)) await writer.putFleet(record);
      const failures = (this.retries.get(record)?.failures ?? 0) + 1;
      this.retries.set(record, {
        failures,
        atMs: performance.now() + backoffMs(failures, BACKOFF),
      });
    }
  }

  /**
   * Returns the record with the sizes that hosts can give now, or the same record if there are
   * none.
   */
  async measured(record: FleetRecord, hosts: Hosts): Promise<FleetRecord> {
    if (unmeasuredOf(record).length === 0) return record;
    const { fleet, imageMiB = {} } = record;
    // Each retry starts with other hosts, in case the first ones cannot reach a URL.
    const all = hostsFor(fleet, hosts);
    const first = ((this.retries.get(record)?.failures ?? 0) * HOSTS_FOR_A_URL) % all.length;
    const inTurn = [...all.slice(first), ...all.slice(0, first)];
    const found = await Promise.all(
      unmeasuredOf(record).map(async ([key, image]) => {
        const sizeMiB = await this.measure(image, fleet, inTurn);
        return sizeMiB === undefined ? [] : [[key, sizeMiB] as const];
      }),
    );
    if (found.flat().length === 0) return record;
    const disks = fleet.spec.machineSets.flatMap((set) => set.disks);
    const used = new Set(disks.map(({ image }) => image && imageKey(image)));
    const known = Object.entries(imageMiB).filter(([key]) => used.has(key));
    return { ...record, imageMiB: Object.fromEntries([...known, ...found.flat()]) };
  }

  private dueRecords({ fleets, hosts }: Snapshot): FleetRecord[] {
    return [...fleets.values()].filter(
      (record) =>
        unmeasuredOf(record).length > 0 &&
        performance.now() >= (this.retries.get(record)?.atMs ?? 0) &&
        hostsFor(record.fleet, hosts).length > 0,
    );
  }

  /** If hosts give different sizes, the largest counts. */
  private async measure(image: Image, fleet: Fleet, hosts: string[]): Promise<number | undefined> {
    const asked = hosts.slice(0, image.url ? HOSTS_FOR_A_URL : undefined);
    const answers = await Promise.allSettled(
      asked.map((host) => {
        const to = {
          subject: subjects.hostImage(host),
          name: 'image',
          who: `the agent of ${host}`,
        };
        return this.bus.request({ ...to, timeoutMs: TIMEOUT_MS }, image, ImageSize);
      }),
    );
    const sizes = answers.flatMap((each) =>
      each.status === 'fulfilled' ? each.value.sizeMiB : [],
    );
    if (sizes.length > 0) return Math.max(...sizes);
    const [first] = answers;
    if (first?.status === 'rejected') {
      this.logger.warn(
        `fleet ${displayName(fleet.metadata)} has disks that count as empty until their image can ` +
          `be measured: ${messageOf(first.reason)}`,
      );
    }
    return undefined;
  }
}

const hostsFor = ({ spec }: Fleet, hosts: Hosts): string[] =>
  [...hosts.values()]
    .filter(({ host }) => host.unavailable === undefined && selectsHost(spec.hostSelector, host))
    .filter(({ host }) => !missingFeature(['image-size'], host))
    .map(({ host }) => host.name);
