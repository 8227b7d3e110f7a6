import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { format, Outcome } from '@softmetal/contracts';
import { listIfPresent, readRecord, writeRecord } from '@softmetal/state-folder';
import { ChangedPassword } from './account';
import { BiosChange, SecureBootKeys } from './bios';
import { BootDevice, BootOverride, NO_OVERRIDE } from './boot-override';
import { StoredFault } from './faults';
import { Image, ImageSlot, MediaSlot, MediaTrust } from './media';
import { Power, PowerAction, RestorePolicy, Transition } from './power';
import { Volume } from './raid';
import { Subscription } from './subscriptions';
import { Task, Versions } from './tasks';

export const LOG_CAPACITY = 128;

export const LogEntry = z.object({
  /** Counts up from 1, and goes on counting when the log is cleared. */
  id: z.int(),
  /** ISO 8601, in UTC. */
  time: z.string(),
  /** `action` is a request, `power` a real change, and `boot` a change of boot settings. */
  kind: z.enum(['action', 'power', 'boot', 'media', 'bmc', 'task']),
  message: z.string(),
  action: PowerAction.optional(),
  power: Power.optional(),
  device: BootDevice.optional(),
  slot: MediaSlot.optional(),
  task: Task.pick({ id: true, state: true }).optional(),
});
export type LogEntry = z.infer<typeof LogEntry>;

export type LogEvent = Omit<LogEntry, 'id' | 'time'>;

/** What a BMC remembers. The gateway is its only writer. */
export const BmcState = z.object({
  format,
  boot: BootOverride,
  /** Only the attributes that have been set. The others follow the machine's definition. */
  bios: BiosChange.default({}),
  /** What `bios` held at the last start. */
  startedBios: BiosChange.default({}),
  keys: SecureBootKeys.optional(),
  /** What `keys` held at the last start. */
  startedKeys: SecureBootKeys.optional(),
  /** When the guest last began to boot, and whether into the firmware's menu. */
  lastBoot: z.object({ timeMs: z.number(), isSetup: z.boolean() }).optional(),
  /** This is set while the running process has a Once override ready for its next reboot. */
  rebootMark: z.string().optional(),
  /** Only the firmware that has been updated. */
  versions: Versions.default({}),
  tasks: z.array(Task).default([]),
  volumes: z.array(Volume).default([]),
  /** Volumes that were deleted or never finished, and whose files may still exist. */
  unusedVolumes: z.array(Volume).default([]),
  subscriptions: z.array(Subscription).default([]),
  images: z.partialRecord(ImageSlot, Image).default({}),
  trust: z.partialRecord(MediaSlot, MediaTrust).default({}),
  /** This is set before the machine's first file is made, so that no file is ever forgotten. */
  hasFiles: z.boolean().default(false),
  /** Each --media-dir that the gateway has used since the machine has had files. */
  mediaDirs: z.array(z.string()).default([]),
  /** Until this is set, a running guest's start settings come from another gateway. */
  hasStarted: z.boolean().default(false),
  restorePolicy: RestorePolicy.default('last-state'),
  wantedPower: Power.default('Off'),
  /** The boot of the host in which the restore policy was last carried out. */
  hostBoot: z.string().optional(),
  password: ChangedPassword.optional(),
  faults: z.array(StoredFault).readonly().default([]),
  transition: Transition.optional(),
  /** The MACs whose cables are pulled. */
  linksDown: z.array(z.string()).default([]),
  /** By ID, the size and number of each snapshot's files, and the paths of the images that it had inserted. */
  snapshots: z
    .record(
      z.string(),
      z.object({ bytes: z.number(), files: z.int(), images: z.array(z.string()) }),
    )
    .default({}),
  /** The ID of the operation during which the machine may not start. */
  lockedFor: z.string().optional(),
  lastOperation: Outcome.optional(),
  log: z.array(LogEntry).default([]),
  nextLogId: z.int().default(1),
});
export type BmcState = z.infer<typeof BmcState>;

export const freshState = (): BmcState => BmcState.parse({ format: 1, boot: NO_OVERRIDE });

const SUFFIX = '.json';

/** One file for each machine, and one for each of its snapshots. */
export class StateStore {
  constructor(private readonly folder: string) {}

  async read(uuid: string): Promise<BmcState> {
    return (await readRecord(this.pathOf(uuid), BmcState)) ?? freshState();
  }

  write(uuid: string, state: BmcState): Promise<void> {
    return writeRecord(this.pathOf(uuid), state);
  }

  async remove(uuid: string): Promise<void> {
    await rm(this.snapshotsOf(uuid), { recursive: true, force: true });
    await rm(this.pathOf(uuid), { force: true });
  }

  async readSnapshot(uuid: string, id: string): Promise<BmcState> {
    const path = join(this.snapshotsOf(uuid), id + SUFFIX);
    const state = await readRecord(path, BmcState);
    if (!state) throw new Error(`${path} is missing`);
    return state;
  }

  writeSnapshot(uuid: string, id: string, state: BmcState): Promise<void> {
    return writeRecord(join(this.snapshotsOf(uuid), id + SUFFIX), state);
  }

  removeSnapshot(uuid: string, id: string): Promise<void> {
    return rm(join(this.snapshotsOf(uuid), id + SUFFIX), { force: true });
  }

  async uuids(): Promise<string[]> {
    const names = await listIfPresent(this.folder);
    return names.filter((name) => name.endsWith(SUFFIX)).map((name) => name.replace(SUFFIX, ''));
  }

  private snapshotsOf(uuid: string): string {
    return join(this.folder, `${uuid}.snapshots`);
  }

  private pathOf(uuid: string): string {
    return join(this.folder, uuid + SUFFIX);
  }
}

export type BmcStore = Pick<StateStore, keyof StateStore>;
