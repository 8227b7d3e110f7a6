/** What the event log and the sensor repository have in common (sections 31.5 and 33.12). */
import { Completion, le16, type Reply } from '../message';

export const RECORD_VERSION = 0x51;
export const LAST_RECORD = 0xffff;
export const NO_TIME = 0xffffffff;
export const RESERVABLE = 0x02;

/** The part of `record` that a request asks for by offset and count. */
export function readRecord(request: Buffer, record: readonly number[], nextId: number): Reply {
  const offset = request.readUInt8(4);
  if (offset >= record.length) return [Completion.outOfRange];
  return [Completion.ok, ...le16(nextId), ...record.slice(offset, offset + request.readUInt8(5))];
}
