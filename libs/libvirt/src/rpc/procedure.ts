import type { Duplex } from 'node:stream';
import type { Driver } from './uri';
import { mapped, nothing, tuple, uint, type Codec } from './xdr';

/** The numbers of the programs in src/remote/remote_protocol.x and qemu_protocol.x. */
export const Program = { remote: 0x20008086, qemu: 0x20008087 };

/** One procedure of a program. */
export interface Procedure<Args, Result> {
  name: string;
  /** The default is `Program.remote`. */
  program?: number;
  number: number;
  driver: Driver;
  args: Codec<Args>;
  result: Codec<Result>;
  /** It may wait for QEMU or for a disk, and so gets a longer deadline. */
  slow: boolean;
  /** It copies a whole disk, and so has no deadline. Keepalives still notice a daemon that hangs. */
  endless?: boolean;
}

export interface Caller {
  call<Args, Result>(procedure: Procedure<Args, Result>, args: Args): Promise<Result>;
}

export interface StreamCaller extends Caller {
  openStream<Args>(procedure: Procedure<Args, void>, args: Args): Promise<Duplex>;
}

type Codecs<Args extends unknown[]> = { [Index in keyof Args]: Codec<Args[Index]> };

/**
 * Declares procedures that `driver`'s daemon serves. Each becomes a function that takes its arguments
 * in the order in which they go on the wire.
 */
export const proceduresOf =
  (rpc: Caller, driver: Driver) =>
  <Args extends unknown[], Result>(
    name: string,
    number: number,
    args: [...Codecs<Args>],
    result: Codec<Result>,
    { slow = false, endless = false, program = Program.remote } = {},
  ) => {
    const procedure = {
      name,
      program,
      number,
      driver,
      args: tuple<Args>(args),
      result,
      slow,
      endless,
    };
    return (...values: Args): Promise<Result> => rpc.call(procedure, values);
  };

/** The same for procedures that open a stream. */
export const streamsOf =
  (rpc: StreamCaller, driver: Driver) =>
  <Args extends unknown[]>(name: string, number: number, args: [...Codecs<Args>]) => {
    const procedure = {
      name,
      number,
      driver,
      args: tuple<Args>(args),
      result: nothing,
      slow: false,
    };
    return (...values: Args): Promise<Duplex> => rpc.openStream(procedure, values);
  };

export const slow = { slow: true };

/** An argument that is always the same, and that callers leave out. */
export const fixed = <T>(codec: Codec<T>, value: T): Codec<void> =>
  mapped(
    codec,
    () => undefined,
    () => value,
  );

export const noFlags = fixed(uint, 0);

/** A caller may leave out a last argument of this type. */
type Options<Name extends string> =
  Partial<Record<Name, boolean>> | ReturnType<typeof nothing.read>;

/** The flag word for the options that are set, given each option's bit. The `always` bits are added. */
export const flags = <Name extends string>(
  bits: Record<Name, number>,
  always = 0,
): Codec<Options<Name>> =>
  mapped<number, Options<Name>>(
    uint,
    () => undefined,
    (options) => {
      let word = always;
      for (const name in bits) if (options?.[name]) word |= bits[name];
      return word;
    },
  );
