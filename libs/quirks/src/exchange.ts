/** What a quirk sees of a Redfish request, and what it can make of it. */

export type Json = Record<string, unknown>;

export interface BmcFacts {
  isOn: boolean;
  /** Whether the firmware is in its power-on self-test. */
  isInPost: boolean;
  msSincePowerChange: number;
  msSinceVolumeDeletion: number;
}

export interface Exchange {
  /** HEAD counts as GET. */
  method: string;
  /** A generic BMC's path, below /redfish/v1 and with an asterisk in place of the machine's ID. */
  path: string;
  headers: Readonly<Record<string, string | string[] | undefined>>;
  /** This is undefined if the request has no body, or one that is no JSON object. */
  body: Json | undefined;
  bmc: BmcFacts;
}

/** A reply that a quirk sends in place of the resource's. */
export interface Answer {
  status: number;
  document: Json;
}

/** Each function returns undefined where it does not apply. None may change its arguments. */
export interface Transformation {
  /** Returns an answer, or the request that is carried out in place of this one. */
  request?: (exchange: Exchange) => Answer | Exchange | undefined;
  /** `path` is the one that the client asked for. An answer takes the place of the whole reply. */
  reply?: (document: Json, path: string) => Json | Answer | undefined;
  etag?: (etag: string) => string;
}

const isJson = (value: unknown): value is Json => typeof value === 'object' && value !== null;

/** Returns the object under `key`, or an empty one. */
export const partOf = (object: Json | undefined, key: string): Json =>
  isJson(object?.[key]) ? object[key] : {};

export const without = (object: Json, ...keys: string[]): Json =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));

export const isA = (document: Json, type: string): boolean =>
  String(document['@odata.type']).endsWith(`.${type}`);

export const pathOf = (document: Json): string => String(document['@odata.id']);

/** `code` is a message's whole ID, because clients match on the name of a vendor's registry. */
export function refusal(status: number, code: string, message: string, more: Json = {}): Answer {
  const info = { MessageId: code, Message: message, Severity: 'Critical', ...more };
  return { status, document: { error: { code, message, '@Message.ExtendedInfo': [info] } } };
}
