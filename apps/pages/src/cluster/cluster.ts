/** The page's copy of the cluster, which /watch keeps current. */
import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { MachineView, Session, WatchChange, Watched } from '@softmetal/contracts';
import { request, send, sleep, untilVisible } from './api';
import { session } from './session';
import { Store } from './store';

type Objects = { [Kind in keyof Watched]: Map<string, Watched[Kind]> };

/** Each kind's map is replaced when something in it has changed. */
export interface Cluster extends Objects {
  connection: 'opening' | 'open' | 'lost';
}

const noObjects = (): Objects => ({
  fleet: new Map(),
  host: new Map(),
  machine: new Map(),
  unplaced: new Map(),
  status: new Map(),
});

const cluster = new Store<Cluster>({ ...noObjects(), connection: 'opening' });
export const useCluster = cluster.use;

const RENDER_MS = 100;
const RETRY_MS = 1000;
/** The server sends something every five seconds. */
const SILENCE_MS = 15_000;
/** The abort reason of a watch that the page has ended on purpose. */
const LEFT = 'left';

/** Starts the watch, and returns the function that stops it. */
export function watchCluster(): () => void {
  let objects = noObjects();
  let [lastId, isSynced, isStopped] = ['', false, false];
  let connection = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const changed = new Set<keyof Watched>();

  function render(): void {
    timer = undefined;
    // After a reset, the old picture stays until the new one is whole. Only a problem is shown at once.
    const kinds = [...changed].filter((kind) => isSynced || kind === 'status');
    const maps = kinds.map((kind) => [kind, new Map<string, unknown>(objects[kind])] as const);
    for (const kind of kinds) changed.delete(kind);
    if (!isStopped)
      cluster.set({
        ...cluster.value,
        ...Object.fromEntries(maps),
        ...(isSynced && { connection: 'open' }),
      });
  }

  function take(event: string, data: string): void {
    if (event === 'synced') isSynced = true;
    if (event === 'reset') [objects, isSynced] = [noObjects(), false];
    for (const kind of Object.keys(objects) as (keyof Watched)[]) {
      if (event === kind || event === 'reset') changed.add(kind);
      if (event !== kind) continue;
      const { key, object } = JSON.parse(data) as WatchChange;
      const map: Map<string, unknown> = objects[kind];
      if (object) map.set(key, object);
      else map.delete(key);
    }
    timer ??= setTimeout(render, RENDER_MS);
  }

  async function read(): Promise<void> {
    const { signal } = (connection = new AbortController());
    let heardAtMs = Date.now();
    const watchdog = setInterval(
      () => Date.now() - heardAtMs > SILENCE_MS && connection.abort(),
      1000,
    );
    try {
      const { readOnly } = await request<Session>('/session', { signal });
      if (session.value.readOnly !== readOnly) session.set({ ...session.value, readOnly });
      const { body } = await send('/watch', { signal, headers: { 'last-event-id': lastId } });
      const parser = new EventSourceParserStream({ onComment: () => (heardAtMs = Date.now()) });
      const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(parser).getReader();
      for (let next; (next = (await events?.read())?.value); heardAtMs = Date.now()) {
        take(next.event ?? '', next.data);
        lastId = next.id ?? lastId;
      }
    } finally {
      clearInterval(watchdog);
    }
  }

  async function follow(): Promise<void> {
    for (;;) {
      await untilVisible();
      if (isStopped) return;
      await read().catch(() => undefined);
      isSynced = false;
      if (connection.signal.reason === LEFT) continue;
      cluster.set({ ...cluster.value, connection: 'lost' });
      await sleep(RETRY_MS);
    }
  }

  const leaveIfHidden = () => document.hidden && connection.abort(LEFT);
  document.addEventListener('visibilitychange', leaveIfHidden);
  void follow();
  return () => {
    isStopped = true;
    document.removeEventListener('visibilitychange', leaveIfHidden);
    connection.abort(LEFT);
    cluster.set({ ...noObjects(), connection: 'opening' });
  };
}

const byHost = new WeakMap<Objects['machine'], Map<string, MachineView[]>>();

export function machinesOn(host: string, machines: Objects['machine']): MachineView[] {
  let groups = byHost.get(machines);
  if (!groups) {
    byHost.set(machines, (groups = new Map<string, MachineView[]>()));
    for (const machine of machines.values()) {
      const group = groups.get(machine.host);
      if (group) group.push(machine);
      else groups.set(machine.host, [machine]);
    }
  }
  return groups.get(host) ?? [];
}
