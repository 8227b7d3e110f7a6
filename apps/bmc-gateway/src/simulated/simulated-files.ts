import { randomBytes } from 'node:crypto';
import type { StoredMachine } from '@softmetal/simulator';
import { type MachineFiles, MediaError } from '../bmc';
import type { ImageSlot, ImageSource } from '../bmc/media';
import { kindOf, withDownload } from '../media/download';
import { nameOf } from '../media/image-url';
import { settingsOf } from './guest';
import { onMachine, type Surroundings } from './simulated-domain';

/** An ISO has its boot loader's settings as plain text. A line with one of these starts Ironic's agent. */
const AGENT_ARGUMENTS = ['ipa-api-url=http', 'ipa-inspection-callback-url=http'];
const MAX_LINE_BYTES = 8192;

/** Reads a whole image, and returns the first line in it that starts the agent. */
export async function findAgentArguments(
  chunks: AsyncIterable<Buffer>,
): Promise<string | undefined> {
  let found: string | undefined;
  let tail: Buffer | undefined;
  for await (const chunk of chunks) {
    if (!tail && kindOf(chunk) === 'container')
      throw new MediaError('refused', 'a medium is an ISO or a raw image: convert this one');
    if (found !== undefined) continue;
    const window = tail ? Buffer.concat([tail, chunk]) : chunk;
    tail = window.subarray(-MAX_LINE_BYTES);
    const at = AGENT_ARGUMENTS.map((text) => window.indexOf(text)).find((index) => index >= 0);
    if (at === undefined) continue;
    const around = window.toString('latin1', Math.max(at - MAX_LINE_BYTES, 0), at + MAX_LINE_BYTES);
    // The last line may go on in the next chunk.
    const lines = around.split(/[^ -~\t]/).slice(0, -1);
    found = lines.find((line) => AGENT_ARGUMENTS.some((text) => line.includes(text)));
  }
  return found;
}

const without = <T>(record: Record<string, T>, isUnwanted: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(record).filter(([key]) => !isUnwanted(key)));

/** A simulated machine fetches each image whole, as a real one does, and keeps none of its bytes. */
export class SimulatedFiles implements MachineFiles {
  constructor(
    private readonly uuid: string,
    private readonly around: Pick<Surroundings, 'hypervisor' | 'media'>,
  ) {}

  async fetch(slot: ImageSlot, source: ImageSource, signal: AbortSignal): Promise<string> {
    const found = await withDownload(source, this.around.media, signal, findAgentArguments);
    const path = `${slot}-${randomBytes(6).toString('hex')}`;
    const medium = { name: nameOf(source.url), arguments: found };
    await this.#change(({ media }) => ({ media: { ...media, [path]: medium } }));
    return path;
  }

  async read(source: ImageSource, signal: AbortSignal): Promise<void> {
    await withDownload(source, this.around.media, signal, async (chunks) => {
      while (!(await chunks.next()).done);
    });
  }

  remove(path: string): Promise<void> {
    return this.#change(({ media }) => ({ media: without(media, (each) => each === path) }));
  }

  removeImagesBut(paths: readonly string[]): Promise<void> {
    return this.#change(({ media }) => ({
      media: without(media, (each) => !paths.includes(each)),
    }));
  }

  volumePath(id: string): Promise<string> {
    return Promise.resolve(`volume-${id}`);
  }

  createVolume(path: string, bytes: number): Promise<void> {
    return this.#change(({ disks }) => ({
      disks: { ...disks, volumes: { ...disks.volumes, [path]: bytes } },
    }));
  }

  removeVolume(path: string): Promise<boolean> {
    const { hypervisor } = this.around;
    return onMachine(hypervisor, this.uuid, ({ guest, disks: { images, volumes } }) => {
      if (guest && settingsOf(guest).volumes?.some((volume) => volume.path === path)) return false;
      const isIt = (key: string) => key === path;
      const disks = { images: without(images, isIt), volumes: without(volumes, isIt) };
      hypervisor.change(this.uuid, { disks });
      return true;
    });
  }

  #change(change: (machine: StoredMachine) => Partial<StoredMachine>): Promise<void> {
    const { hypervisor } = this.around;
    return onMachine(hypervisor, this.uuid, (now) => hypervisor.change(this.uuid, change(now)));
  }
}
