/** Firmware updates. An image is fetched but never run, so its name tells what it holds. */
import { VERSION } from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { nameOf, splitCredentials } from '../media/image-url';
import type { Chassis } from './chassis';
import type { BmcContext } from './context';
import { ConflictError, UnsupportedError } from './errors';
import type { ImageSource, MachineFiles, MediaRequest } from './media';
import type { MediaBay } from './media-bay';
import { addTask, complete, type Component, moveTask, type Task } from './tasks';

export const FIRST_VERSION = '1.0.0';

const NAMES: Record<Component, string> = { bios: 'BIOS', bmc: 'BMC', nic: 'NIC' };

export interface UpdateRequest extends Pick<MediaRequest, 'url' | 'username' | 'password'> {
  /** The default is the component that the file's name mentions, or else the BIOS. */
  component?: Component;
}

export function componentIn(fileName: string): Component {
  if (/(?<![a-z])(bmc|idrac|ilo)(?![a-z])/i.test(fileName)) return 'bmc';
  return /(?<![a-z])(nic|network)(?![a-z])/i.test(fileName) ? 'nic' : 'bios';
}

/** A name without a version stands for the next minor one. */
export function versionIn(fileName: string, current: string): string {
  const [major = 1, minor = 0] = (current.match(/\d{1,6}/g) ?? []).map(Number);
  return /\d{1,6}(\.\d{1,6}){1,4}/.exec(fileName)?.[0] ?? `${major}.${minor + 1}.0`;
}

export class Updater {
  #download: { cancel: AbortController; done: Promise<void> } | undefined;

  constructor(
    private readonly context: BmcContext,
    private readonly parts: {
      chassis: Chassis;
      bay: MediaBay;
      files: MachineFiles;
      restartBmc: () => void;
      onError: (error: unknown) => void;
    },
  ) {}

  /** The versions that run now. */
  get versions(): Record<Component, string> {
    const { machine, state, profile } = this.context;
    const bmc = profile.vendor?.bmc.version ?? VERSION;
    return { bios: machine.biosVersion, bmc, nic: FIRST_VERSION, ...state.versions };
  }

  /** Resolves once the task is stored. The image is fetched afterwards, outside the queue. */
  begin({ component: wanted, ...request }: UpdateRequest): Promise<Task> {
    return this.context.serialize(async () => {
      const { machine, state } = this.context;
      const { url, ...inUrl } = splitCredentials(request.url);
      const component = wanted ?? componentIn(nameOf(url));
      if (component === 'nic' && machine.nics.length === 0)
        throw new UnsupportedError(`${machine.name} has no NIC to update`);
      if (this.#running) throw new ConflictError('another update is still fetching its image');

      const version = versionIn(nameOf(url), this.versions[component]);
      const name = `Update of the ${NAMES[component]} firmware to ${version}`;
      const update = { component, version, url };
      const { task, tasks } = addTask(state.tasks, { name, state: 'running', update });
      await this.context.save({ tasks });
      const { username = inUrl.username, password = inUrl.password } = request;
      this.#run(task, { url, username, password });
      return task;
    });
  }

  /** Goes on with an update that a restart of the gateway has interrupted. */
  resume(): Promise<void> {
    return this.context.serialize(() => {
      const task = this.#running;
      if (task?.update && !this.#download) this.#run(task, { url: task.update.url });
    });
  }

  /** The task fails, unless the BMC has been retired. It then stays for the next gateway. */
  async cancel(reason: string): Promise<void> {
    this.#download?.cancel.abort(new ConflictError(reason));
    await this.#download?.done;
  }

  get #running(): Task | undefined {
    return this.context.state.tasks.find(({ state }) => state === 'running');
  }

  #run(task: Task, image: Pick<ImageSource, 'url' | 'username' | 'password'>): void {
    const { chassis, bay, files, onError } = this.parts;
    const cancel = new AbortController();
    const bootsBefore = chassis.boots;
    const fetched = this.context.policy.fetchFirmware
      ? files.read({ ...bay.trust('cd'), ...image }, cancel.signal)
      : Promise.resolve();
    const done = fetched
      .then(
        () => this.#install(task, bootsBefore),
        (error: unknown) => this.#save(moveTask(task, 'failed', messageOf(error))),
      )
      .catch((error: unknown) => {
        if (!this.context.retired) onError(error);
      })
      .finally(() => {
        if (this.#download?.cancel === cancel) this.#download = undefined;
      });
    this.#download = { cancel, done };
  }

  async #install(task: Task, bootsBefore: number): Promise<void> {
    const { chassis, restartBmc } = this.parts;
    if (task.update?.component === 'bios') {
      await this.#save(moveTask(task, 'pending'));
      // Ironic reboots as soon as it has a task, and expects that boot to apply the image.
      if (chassis.boots > bootsBefore) await chassis.repeatBoot(task.id);
      return;
    }
    await this.context.serialize(async () => {
      await this.context.save(complete(this.context.state, ({ id }) => id === task.id));
      if (task.update?.component === 'bmc') restartBmc();
    });
  }

  #save(task: Task): Promise<void> {
    return this.context.serialize(() => {
      const tasks = this.context.state.tasks.map((old) => (old.id === task.id ? task : old));
      return this.context.save({ tasks });
    });
  }
}
