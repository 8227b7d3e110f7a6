import { join, posix } from 'node:path';
import { Injectable, Logger } from '@nestjs/common';
import type { Login } from '@softmetal/credentials';
import { messageOf } from '@softmetal/errors';
import { Bmc, StateStore, type Machine } from '../bmc';
import { freshState, type BmcState, type BmcStore } from '../bmc/state';
import { Settings } from '../settings';
import { MachineSource } from './source';

/** Makes BMCs from their stored state, and removes what they leave on the host. */
@Injectable()
export class BmcFactory {
  private readonly logger = new Logger('Bmc');
  private readonly store: BmcStore;
  private readonly mediaDir: string;

  constructor(
    private readonly source: MachineSource,
    private readonly settings: Settings,
  ) {
    this.store = settings.mode.store ?? new StateStore(join(settings.mode.folder, 'bmc'));
    this.mediaDir = posix.resolve(settings.media.mediaDir);
  }

  async create(machine: Machine, login: Login | undefined): Promise<Bmc> {
    const { store } = this;
    const { key, bmcPolicy: policy } = this.settings.mode;
    const { domain, files } = this.source.open(machine, this.mediaDir);
    const onError = (error: unknown) => this.logger.error(`${machine.name}: ${messageOf(error)}`);
    const stored = await store.read(machine.uuid);
    // `mediaDirs` is saved together with `hasFiles`, and so before the first file is made in the folder.
    const state = { ...stored, mediaDirs: this.foldersOf(stored) };
    if (stored.hasFiles && state.mediaDirs.length > stored.mediaDirs.length)
      await store.write(machine.uuid, state);
    const bmc = new Bmc(machine, login, state, { domain, files, store, key, policy, onError });
    // The login may have changed while the gateway was down.
    await bmc.update(machine, login);
    return bmc;
  }

  /** Returns the machines that have stored state, whether or not they still exist. */
  uuids(): Promise<string[]> {
    return this.store.uuids();
  }

  /**
   * Returns false, and removes nothing, while the machine has data. The state is removed last, so that
   * an interrupted removal is tried again.
   */
  async remove(uuid: string): Promise<boolean> {
    const state = await this.store.read(uuid).catch(() => ({ ...freshState(), hasFiles: true }));
    if (await this.hasData(uuid, state)) return false;
    if (state.hasFiles) {
      const volumes = [...state.volumes, ...state.unusedVolumes].map(({ path }) => path);
      for (const folder of this.foldersOf(state))
        await this.source.removeFiles(uuid, folder, volumes);
    }
    await this.store.remove(uuid);
    return true;
  }

  /**
   * A RAID volume is a disk, and a domain that is undefined keeps its disks. It may be defined again,
   * as an agent does when it repairs drift.
   */
  private async hasData(uuid: string, state: BmcState): Promise<boolean> {
    for (const { path } of state.volumes) {
      for (const folder of this.foldersOf(state))
        if (await this.source.hasVolume(uuid, folder, path)) return true;
    }
    return false;
  }

  /**
   * Returns the folders where a machine's files may be. An earlier release stored only the paths of
   * its images.
   */
  private foldersOf({ hasFiles, mediaDirs, images }: BmcState): string[] {
    const earlier = [...mediaDirs, ...Object.values(images).map(({ path }) => posix.dirname(path))];
    return [
      ...new Set([
        ...(hasFiles ? earlier : []).filter((each) => each !== this.mediaDir),
        this.mediaDir,
      ]),
    ];
  }
}
