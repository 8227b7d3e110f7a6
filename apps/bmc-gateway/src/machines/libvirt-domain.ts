import { isDeepStrictEqual } from 'node:util';
import {
  type DomainRef,
  ErrorCode,
  isLibvirtError,
  type Libvirt,
  LibvirtUnavailableError,
} from '@softmetal/libvirt';
import { type BootDevice, type DomainControl, type Power, UnavailableError } from '../bmc';
import { bootOrderOf, withFirstBootDevice } from './boot-order';

/** Controls a domain without ever defining it: that is the agent's alone. */
export class LibvirtDomain implements DomainControl {
  constructor(
    private readonly libvirt: Libvirt,
    private readonly ref: DomainRef,
  ) {}

  power(): Promise<Power> {
    return this.call(async (domains) =>
      (await domains.getState(this.ref)) === 'shut-off' ? 'Off' : 'On',
    );
  }

  startPaused(first: BootDevice | null): Promise<void> {
    return this.call(async (domains) => {
      const definition = await domains.getXml(this.ref, { inactive: true, secure: true });
      await domains.createXml(withFirstBootDevice(definition, first), { paused: true });
      // Undefined since we read it, the domain would live on as a guest that nobody owns.
      if (await domains.isPersistent(this.ref)) return;
      await this.destroy();
      throw this.removed();
    });
  }

  resume(): Promise<void> {
    return this.call(async (domains) => {
      if ((await domains.getState(this.ref)) === 'paused') await domains.resume(this.ref);
    });
  }

  destroy(): Promise<void> {
    return this.stop((domains) => domains.destroy(this.ref));
  }

  askShutdown(): Promise<void> {
    return this.stop((domains) => domains.shutdown(this.ref));
  }

  askReboot(): Promise<void> {
    return this.call((domains) => domains.reboot(this.ref));
  }

  runsWith(first: BootDevice | null): Promise<boolean> {
    return this.call(async (domains) => {
      const running = await domains.getXml(this.ref);
      const definition = await domains.getXml(this.ref, { inactive: true });
      return isDeepStrictEqual(bootOrderOf(running), bootOrderOf(definition, first));
    });
  }

  /** A guest that has just stopped by itself is as good as one that we stopped. */
  private async stop(use: (domains: Libvirt['domains']) => Promise<void>): Promise<void> {
    try {
      await this.call(use);
    } catch (error) {
      const wrongState = isLibvirtError(error, ErrorCode.operationInvalid);
      if (!wrongState || (await this.power()) === 'On') throw error;
    }
  }

  private async call<T>(use: (domains: Libvirt['domains']) => Promise<T>): Promise<T> {
    try {
      return await use(this.libvirt.domains);
    } catch (cause) {
      if (cause instanceof LibvirtUnavailableError) {
        throw new UnavailableError('libvirt cannot be reached', { cause });
      }
      throw isLibvirtError(cause, ErrorCode.noDomain) ? this.removed() : cause;
    }
  }

  private removed(): UnavailableError {
    return new UnavailableError(`${this.ref.name} has been removed`);
  }
}
