import type { Duplex } from 'node:stream';
import type { Driver } from './uri';
import type { Codec } from './xdr';

/** One entry of `remote_procedure` in src/remote/remote_protocol.x. */
export interface Procedure<Args, Result> {
  name: string;
  number: number;
  driver: Driver;
  args: Codec<Args>;
  result: Codec<Result>;
  /** It may wait for QEMU or for a disk, and so gets a longer deadline. */
  slow: boolean;
}

export interface Caller {
  call<Args, Result>(procedure: Procedure<Args, Result>, args: Args): Promise<Result>;
}

export interface StreamCaller extends Caller {
  openStream<Args>(procedure: Procedure<Args, void>, args: Args): Promise<Duplex>;
}

/** Declares procedures that `driver`'s daemon serves. */
export const proceduresOf =
  (driver: Driver) =>
  <Args, Result>(
    name: string,
    number: number,
    args: Codec<Args>,
    result: Codec<Result>,
    { slow = false } = {},
  ): Procedure<Args, Result> => ({ name, number, driver, args, result, slow });

/** The flag word for the options that are set, given each option's bit. */
export function flagsOf<Name extends string>(
  bits: Record<Name, number>,
  options: Partial<Record<NoInfer<Name>, boolean>>,
): number {
  let flags = 0;
  for (const name in bits) if (options[name]) flags |= bits[name];
  return flags;
}
