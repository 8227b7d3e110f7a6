import { LibvirtUnavailableError } from '@softmetal/libvirt';
import { UnavailableError } from '../bmc/errors';

/** Turns libvirt's absence into the model's word for it. */
export async function orUnavailable<T>(work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (cause) {
    if (!(cause instanceof LibvirtUnavailableError)) throw cause;
    throw new UnavailableError('libvirt cannot be reached', { cause });
  }
}
