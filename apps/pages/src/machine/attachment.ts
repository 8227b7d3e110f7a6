import { type KeyboardEvent, useEffect, useState } from 'react';
import type { FleetRef } from '@softmetal/contracts';
import { openSocket } from '../cluster/api';

const RETRY_MS = 700;
/** A refusal has a reason, which seldom goes away soon. */
const RETRY_REFUSED_MS = 2000;

/**
 * Keeps a WebSocket open to a machine, and hands each new one to `use`. Returns why there is none
 * just now.
 */
export function useAttachment(
  machine: FleetRef,
  kind: 'console' | 'screen',
  use: ((socket: WebSocket) => void) | undefined,
): string | undefined {
  const [problem, setProblem] = useState<string | undefined>('Connecting…');
  useEffect(() => {
    if (!use) return undefined;
    const left = new AbortController();
    let socket: WebSocket, timer: ReturnType<typeof setTimeout>;
    function connect(): void {
      socket = openSocket(machine, kind);
      const options = { signal: left.signal };
      // The server accepts first, and refuses a moment later if it cannot reach the machine.
      socket.addEventListener(
        'open',
        () => (timer = setTimeout(() => setProblem(undefined), RETRY_MS)),
        options,
      );
      socket.addEventListener(
        'close',
        ({ reason }) => {
          clearTimeout(timer);
          setProblem(reason || 'Connecting again…');
          timer = setTimeout(connect, reason ? RETRY_REFUSED_MS : RETRY_MS);
        },
        options,
      );
      use?.(socket);
    }
    connect();
    return () => {
      left.abort();
      clearTimeout(timer);
      socket.close();
    };
  }, [use]);
  return problem;
}

/** A console takes every key, Tab included, so Ctrl-] gives the keyboard back to the page. */
export function leaveOnEscapeKey(event: KeyboardEvent<HTMLElement>): void {
  if (!event.ctrlKey || event.key !== ']') return;
  event.stopPropagation();
  event.preventDefault();
  document.querySelector<HTMLElement>('[role=tab][aria-selected=true]')?.focus();
}
