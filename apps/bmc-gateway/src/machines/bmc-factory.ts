import { Logger } from '@nestjs/common';
import type { ClusterKey, Login } from '@softmetal/credentials';
import type { Libvirt } from '@softmetal/libvirt';
import { messageOf } from '@softmetal/process';
import { Bmc, type Machine, type StateStore } from '../bmc';
import { HostFiles } from '../media/host-files';
import { MediaPool } from '../media/media-pool';
import type { MediaSettings } from '../media/settings';
import { LibvirtDomain } from './libvirt-domain';

/** Makes BMCs over real domains, and removes what they leave on the host. */
export class BmcFactory {
  private readonly logger = new Logger('Bmc');
  private readonly pool: MediaPool;

  constructor(
    private readonly libvirt: Libvirt,
    private readonly store: StateStore,
    private readonly key: ClusterKey,
    private readonly media: MediaSettings,
  ) {
    this.pool = new MediaPool(libvirt, media.mediaDir);
  }

  async create(machine: Machine, login: Login | undefined): Promise<Bmc> {
    const { libvirt, store, key } = this;
    const files = this.filesOf(machine.uuid);
    const domain = new LibvirtDomain(libvirt, machine, files);
    const onError = (error: unknown) => this.logger.error(`${machine.name}: ${messageOf(error)}`);
    const state = await store.read(machine.uuid);
    const bmc = new Bmc(machine, login, state, { domain, files, store, key, onError });
    // The login may have changed while the gateway was down.
    await bmc.follow(machine, login);
    return bmc;
  }

  /** The machines that have left something, whether or not they still exist. */
  uuids(): Promise<string[]> {
    return this.store.uuids();
  }

  /** The state goes last: it is the reminder, should this be cut short. */
  async remove(uuid: string): Promise<void> {
    const { hasFiles } = await this.store.read(uuid).catch(() => ({ hasFiles: true }));
    if (hasFiles) await this.filesOf(uuid).removeAll();
    await this.store.remove(uuid);
  }

  private filesOf(uuid: string): HostFiles {
    return new HostFiles(uuid, this.libvirt, this.pool, this.media);
  }
}
