import { execa } from 'execa';
import * as z from 'zod';
import { messageOf } from '@softmetal/errors';
import { noteWrite, progress } from '../output/terminal';
import { self } from './child';
import { argumentsFor, UpSettings } from './settings';
import { System } from './system';

export async function runInForeground(
  settings: UpSettings,
  checkAndApply: () => Promise<void>,
): Promise<never> {
  const system = new System(settings, progress);
  const run = async (): Promise<void> => {
    await system.start();
    await checkAndApply();
    progress('softmetal is running. Ctrl-C stops its services and leaves the machines.');
    await system.stopRequested;
  };
  await Promise.race([run(), system.stopRequested]).finally(() => system.stop());
  progress('Stopped.');
  // Ends a wait for the fleet that Ctrl-C cut short.
  process.exit(0);
}

export async function runInBackground(settings: UpSettings): Promise<void> {
  const system = new System(settings, (text) => {
    notifyParent({ kind: 'step', text });
    noteWrite();
  });
  try {
    await system.start();
    notifyParent({ kind: 'started', text: '' });
    await system.stopRequested;
    await system.stop();
  } catch (error) {
    await system.stop();
    notifyParent({ kind: 'failed', text: messageOf(error) });
  }
}

/** What a detached `up` tells the one that started it. */
const Notice = z.object({ kind: z.enum(['step', 'failed', 'started']), text: z.string() });
type Notice = z.infer<typeof Notice>;

/** Runs `up` in the background, and shows its steps until the services have started. */
export async function startDetached(settings: UpSettings): Promise<void> {
  const args = argumentsFor(settings, UpSettings.keyof().options);
  const child = execa(...self('up', '--background', ...args), {
    detached: true,
    cleanup: false,
    stdio: 'ignore',
    ipc: true,
    serialization: 'json',
    reject: false,
  });
  try {
    await new Promise<void>((resolve, reject) => {
      child.on('exit', () => reject(new Error('the services stopped before they had all started')));
      child.on('message', (message) => {
        const { kind, text } = Notice.parse(message);
        if (kind === 'step') progress(text);
        else if (kind === 'failed') reject(new Error(text));
        else resolve();
      });
    });
  } finally {
    if (child.connected) child.disconnect();
    child.unref();
  }
}

function notifyParent(notice: Notice): void {
  if (process.connected) process.send?.(notice, () => undefined);
}
