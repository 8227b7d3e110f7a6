import { useEffect, useState } from 'react';
import {
  type ApiInput,
  type ApiReply,
  type FleetRef,
  HTTP_API_PATH,
  HTTP_ROUTES,
  type HttpFailure,
  MACHINE_PATH,
  type RoutedName,
  SOCKET_PROTOCOL,
  TOKEN_PROTOCOL_PREFIX,
} from '@softmetal/contracts';
import { messageOf } from '@softmetal/errors';
import { endSession, session } from './session';

export class ApiError extends Error {
  constructor(readonly failure: HttpFailure) {
    super(failure.message);
  }
}

export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const { token = '' } = session.value;
  const headers = new Headers(init.headers);
  headers.set('authorization', `Bearer ${token}`);
  const response = await fetch(HTTP_API_PATH + path, { ...init, headers });
  if (response.ok) return response;
  if (response.status === 401 && token === session.value.token) endSession(true);
  const fallback = { code: 'Unavailable', message: `the answer was ${response.status}` };
  throw new ApiError((await response.json().catch(() => fallback)) as HttpFailure);
}

/** The server has made the reply from the schema that `T` comes from. */
export const request = async <T>(path: string, init?: RequestInit): Promise<T> =>
  (await (await send(path, init)).json()) as T;

function fill(template: string, data: object): { path: string; rest: Map<string, unknown> } {
  const rest = new Map<string, unknown>(
    Object.entries(data).filter(([, value]) => value !== undefined),
  );
  const path = template.replace(/:(\w+)/g, (_, field: string) => {
    const value = String(rest.get(field));
    rest.delete(field);
    return encodeURIComponent(value);
  });
  return { path, rest };
}

export function call<N extends RoutedName>(
  name: N,
  data: ApiInput<N> & object,
  signal?: AbortSignal,
): Promise<ApiReply<N>> {
  const { method, path: template } = HTTP_ROUTES[name];
  const { path, rest } = fill(template, data);
  if (method === 'POST')
    return request(path, { method, signal, body: JSON.stringify(Object.fromEntries(rest)) });
  const query = new URLSearchParams([...rest].map(([field, value]) => [field, String(value)]));
  return request(`${path}?${query.toString()}`, { method, signal });
}

export function openSocket(machine: FleetRef, kind: 'console' | 'screen'): WebSocket {
  const url = new URL(`${HTTP_API_PATH}${fill(MACHINE_PATH, machine).path}/${kind}`, location.href);
  url.protocol = url.protocol.replace('http', 'ws');
  const token = btoa(session.value.token ?? '')
    .replaceAll('+', '-')
    .replaceAll('/', '_')
    .replaceAll('=', '');
  const socket = new WebSocket(url, [SOCKET_PROTOCOL, TOKEN_PROTOCOL_PREFIX + token]);
  socket.binaryType = 'arraybuffer';
  return socket;
}

export const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** All tabs share six connections to a server, so a hidden tab must hold none. */
export async function untilVisible(): Promise<void> {
  while (document.hidden)
    await new Promise((resolve) =>
      document.addEventListener('visibilitychange', resolve, { once: true }),
    );
}

const RETRY_MS = 3000;

/** Loads again whenever one of `inputs` changes, and after a failure. Meanwhile the last reply stays. */
export function useLoaded<T>(
  load: (signal: AbortSignal) => Promise<T> | undefined,
  inputs: unknown[],
): { data?: T; error?: string } {
  const [result, setResult] = useState<{ data?: T; error?: string }>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const stale = new AbortController();
    load(stale.signal)?.then(
      (data) => stale.signal.aborted || setResult({ data }),
      async (error: unknown) => {
        if (stale.signal.aborted) return;
        setResult(({ data }) => ({ data, error: messageOf(error) }));
        await sleep(RETRY_MS);
        if (!stale.signal.reason) setAttempt(attempt + 1);
      },
    );
    return () => stale.abort();
  }, [...inputs, attempt]);
  return result;
}
