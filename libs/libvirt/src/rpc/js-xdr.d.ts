/** The package ships no types, and is a CommonJS bundle whose names Node cannot import singly. */
declare module '@stellar/js-xdr' {
  export interface XdrReader {
    /** Also consumes the padding. */
    read(size: number): Buffer;
    readInt32BE(): number;
    readUInt32BE(): number;
    readBigInt64BE(): bigint;
    readBigUInt64BE(): bigint;
  }

  export interface XdrWriter {
    /** Also writes the padding. */
    write(value: Buffer, size: number): void;
    writeInt32BE(value: number): void;
    writeUInt32BE(value: number): void;
    writeBigInt64BE(value: bigint): void;
    writeBigUInt64BE(value: bigint): void;
    finalize(): Buffer;
  }

  const bundle: {
    XdrReader: new (source: Buffer) => XdrReader;
    XdrWriter: new (initialSize: number) => XdrWriter;
  };
  export default bundle;
}
