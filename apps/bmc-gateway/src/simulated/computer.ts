import type { Simulation } from '@softmetal/contracts';
import { send } from '@softmetal/download';
import type { StartSettings } from '../bmc';
import { guard } from '../media/download';
import type { GuestView } from './hardware';

export interface RequestOptions {
  /** With a body, the request is a POST. */
  json?: unknown;
  headers?: Record<string, string>;
  isInsecure?: boolean;
}

/** All that the firmware and Ironic's agent can do on a simulated machine. */
export interface Computer {
  readonly uuid: string;
  /** This is aborted when the machine stops or reboots. */
  readonly signal: AbortSignal;
  readonly settings: StartSettings;
  readonly view: GuestView;
  readonly simulation: Simulation;
  readonly ownBootOrder: readonly ('disk' | 'network')[];
  mediumAt(path: string): { name: string; arguments?: string } | undefined;
  /** Prints a line on the console. */
  say(text: string): void;
  /** Does the same, and adds the line to the machine's trace. */
  announce(text: string): void;
  wait(duration: string | undefined): Promise<void>;
  askForAddress(): Promise<void>;
  request(url: string, options?: RequestOptions): Promise<{ status: number; text: string }>;
  /** Puts an image on these disks or, with null, erases them. */
  write(keys: string[], image: string | null): void;
  shutDown(): void;
}

const SILENCE_MS = 60_000;
const MAX_REPLY_BYTES = 2 ** 20;

/** A BMC's user can choose the URL, by the image that they insert, so it is checked as a medium's is. */
export async function request(
  url: string,
  { json, headers, isInsecure, ca, signal }: RequestOptions & { ca?: string; signal: AbortSignal },
): ReturnType<Computer['request']> {
  const body = json === undefined ? undefined : JSON.stringify(json);
  const options = {
    signal,
    silenceMs: SILENCE_MS,
    headers: { ...headers, ...(body && { 'content-type': 'application/json' }) },
    ...guard({ verifyCertificate: !isInsecure, certificates: ca ? [ca] : [] }),
  };
  const response = await send(new URL(url), options, body);
  let bytes = Buffer.alloc(0);
  // A body without an encoding gives Buffers, which its type does not say.
  for await (const chunk of response.body as AsyncIterable<Buffer>) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > MAX_REPLY_BYTES) break;
  }
  return { status: response.statusCode, text: bytes.toString() };
}
