import { randomBytes } from 'node:crypto';
import type { BmcContext } from './context';
import { ConflictError } from './errors';
import type { DomainControl } from './machine';
import type { MachineFiles } from './media';
import { type Drive, planVolume, type Volume, type VolumeRequest } from './raid';
import { addTask, type Task } from './tasks';

/** By default, a change applies at once to a machine that is off, and otherwise at its next boot. */
export type ApplyTime = 'now' | 'nextBoot' | undefined;

/** Makes and deletes RAID volumes. The list changes at once, and the guest's disks at its next boot. */
export class RaidController {
  /** When a volume was last deleted, by performance.now(). */
  deletedAtMs = -Infinity;

  constructor(
    private readonly context: BmcContext,
    private readonly domain: DomainControl,
    private readonly files: MachineFiles,
    private readonly onError: (error: unknown) => void,
  ) {}

  get volumes(): readonly Volume[] {
    return this.context.state.volumes;
  }

  async drives(): Promise<Drive[]> {
    const { machine, state } = this.context;
    const bytes: Record<string, number> = {};
    for (const { driveBytes } of [...state.unusedVolumes, ...state.volumes])
      Object.assign(bytes, driveBytes);
    Object.assign(bytes, await this.domain.diskCapacities());
    return machine.disks.map((disk) => ({ ...disk, bytes: bytes[disk.id] }));
  }

  create(request: VolumeRequest, when?: ApplyTime): Promise<{ volume: Volume; task: Task }> {
    return this.context.serialize(async () => {
      const { state } = this.context;
      const planned = planVolume(request, await this.drives(), state.volumes);
      const id = randomBytes(4).toString('hex');
      const path = await this.files.volumePath(id, planned.drives);
      const volume = { ...planned, id, name: request.name ?? `Volume ${id}`, path };
      const { task, tasks } = await this.#addTask(`Creation of the volume ${id}`, when);

      // The file is noted before it is made, so that a sweep finds it after a crash.
      const { unusedVolumes } = state;
      await this.context.save({ hasFiles: true, unusedVolumes: [...unusedVolumes, volume] });
      await this.files.createVolume(path, volume.bytes);
      await this.context.save({ volumes: [...state.volumes, volume], unusedVolumes, tasks });
      return { volume, task };
    });
  }

  delete(id: string, when?: ApplyTime): Promise<Task> {
    return this.context.serialize(async () => {
      const { volumes, unusedVolumes } = this.context.state;
      const volume = volumes.find((each) => each.id === id);
      if (!volume) throw new ConflictError(`the volume ${id} has been deleted already`);
      const { task, tasks } = await this.#addTask(`Deletion of the volume ${id}`, when);
      await this.context.save({
        volumes: volumes.filter((each) => each !== volume),
        unusedVolumes: [...unusedVolumes, volume],
        tasks,
      });
      await this.#sweep().catch(this.onError);
      this.deletedAtMs = performance.now();
      return task;
    });
  }

  /** Removes the files of deleted volumes, unless the guest still has them. */
  sweep(): Promise<void> {
    return this.context.serialize(() => this.#sweep());
  }

  async #sweep(): Promise<void> {
    const unusedVolumes = [];
    for (const volume of this.context.state.unusedVolumes) {
      if (!(await this.files.removeVolume(volume.path))) unusedVolumes.push(volume);
    }
    await this.context.save({ unusedVolumes });
  }

  async #addTask(name: string, when: ApplyTime): Promise<ReturnType<typeof addTask>> {
    const { machine, state } = this.context;
    this.context.requireUnlocked();
    const isOn = (await this.domain.power()) === 'On';
    if (isOn && when === 'now') {
      throw new ConflictError(`${machine.name} is on, so its disks change only at its next boot`);
    }
    const isPending = isOn || when === 'nextBoot';
    return addTask(state.tasks, { name, state: isPending ? 'pending' : 'completed' });
  }
}
