import { X509Certificate } from 'node:crypto';
import { nameOf, splitCredentials } from '../media/image-url';
import { ConflictError, UnsupportedError } from './errors';
import type { BmcContext } from './context';
import type { DomainControl } from './machine';
import {
  type Image,
  type ImageSlot,
  type MachineFiles,
  type MediaRequest,
  MediaSlot,
  type MediaTrust,
} from './media';

const MAX_CERTIFICATES = 16;
const SLOT_NAMES: Record<ImageSlot, string> = {
  cd: 'CD drive',
  usb: 'USB port',
  http: 'HTTP boot slot',
};

interface Transfer {
  /** This is equal for identical requests. */
  request: string;
  done: Promise<void>;
  cancel: AbortController;
}

/** A machine's virtual media. Downloads run outside the BMC's queue, so they block no other change. */
export class MediaBay {
  readonly #transfers = new Map<ImageSlot, Transfer>();
  /** A sweep cannot tell a running download from an abandoned one, so downloads wait for it. */
  #sweep: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: BmcContext,
    private readonly domain: DomainControl,
    private readonly files: MachineFiles,
    private readonly onError: (error: unknown) => void,
  ) {}

  trust(slot: MediaSlot): MediaTrust {
    const { state, policy } = this.context;
    return state.trust[slot] ?? { verifyCertificate: policy.verifyMedia, certificates: [] };
  }

  changeTrust(slot: MediaSlot, change: Partial<MediaTrust>): Promise<void> {
    return this.context.serialize(async () => {
      const now = this.trust(slot);
      const { verifyCertificate = now.verifyCertificate, certificates = now.certificates } = change;
      checkCertificates(certificates);
      const trust = { ...this.context.state.trust, [slot]: { verifyCertificate, certificates } };
      await this.context.save({ trust });
    });
  }

  async insert(slot: MediaSlot, request: MediaRequest): Promise<void> {
    const { writeProtected = true } = request;
    if (slot === 'cd' && !writeProtected) throw new UnsupportedError('a CD cannot be written to');
    const { url } = splitCredentials(request.url);
    // The download starts in the queue, which keeps it in order with ejects, but it does not block
    // the queue.
    const { done } = await this.context.serialize(() => {
      const held = request.replace ? undefined : this.context.state.images[slot];
      if (held?.url === url && held.writeProtected === writeProtected) return { done: undefined };
      if (held)
        throw new ConflictError(`the ${SLOT_NAMES[slot]} holds ${held.name}: eject it first`);
      return { done: this.fetch(slot, request, (image) => this.#load(slot, image)) };
    });
    await done;
  }

  /** Also cancels an insert that is still downloading. */
  async eject(slot: MediaSlot): Promise<void> {
    const { cancelled } = await this.context.serialize(async () => {
      const cancelled = this.#cancel(slot, 'the medium was ejected while it was being fetched');
      const image = this.context.state.images[slot];
      if (image) {
        await this.#attach(slot, undefined);
        await this.#save(slot, undefined, `${image.name} ejected from`);
        await this.discard(image);
      }
      return { cancelled };
    });
    await cancelled;
  }

  /** Calls `keep` in the queue once the copy is complete. If that fails, the copy is removed. */
  fetch(
    slot: ImageSlot,
    request: MediaRequest,
    keep: (image: Image) => Promise<void>,
  ): Promise<void> {
    const asked = JSON.stringify(request);
    const current = this.#transfers.get(slot);
    if (current?.request === asked) return current.done;
    if (current) throw new ConflictError(`the ${SLOT_NAMES[slot]} is busy fetching another image`);
    const cancel = new AbortController();
    const done = this.#transfer(slot, request, cancel.signal, keep).finally(() =>
      this.#transfers.delete(slot),
    );
    this.#transfers.set(slot, { request: asked, done, cancel });
    return done;
  }

  /** Removes an image that no slot or snapshot has. One that cannot be removed now is left to the next sweep. */
  async discard({ path }: Pick<Image, 'path'>): Promise<void> {
    if (!this.#pathsInUse.includes(path)) await this.files.remove(path).catch(this.onError);
  }

  async discardAll(images: Images): Promise<void> {
    for (const image of Object.values(images)) await this.discard(image);
  }

  async sweep(): Promise<void> {
    if (!this.context.state.hasFiles) return;
    if (this.#transfers.size > 0) throw new ConflictError('an image is still being fetched');
    const sweep = this.files.removeImagesBut(this.#pathsInUse);
    this.#sweep = sweep.catch(() => undefined);
    await sweep;
  }

  attachAll(): Promise<void> {
    return this.context.serialize(async () => {
      const { hasFiles, images } = this.context.state;
      if (hasFiles) for (const slot of MediaSlot.options) await this.#attach(slot, images[slot]);
    });
  }

  async cancelAll(reason: string): Promise<void> {
    await Promise.all([...this.#transfers.keys()].map((slot) => this.#cancel(slot, reason)));
  }

  get #pathsInUse(): string[] {
    const { images, snapshots } = this.context.state;
    const saved = Object.values(snapshots).flatMap((snapshot) => snapshot.images);
    return [...Object.values(images).map(({ path }) => path), ...saved];
  }

  async #cancel(slot: ImageSlot, reason: string): Promise<void> {
    const transfer = this.#transfers.get(slot);
    transfer?.cancel.abort(new ConflictError(reason));
    await transfer?.done.catch(() => undefined);
  }

  async #transfer(
    slot: ImageSlot,
    request: MediaRequest,
    signal: AbortSignal,
    keep: (image: Image) => Promise<void>,
  ): Promise<void> {
    const { url, ...inUrl } = splitCredentials(request.url);
    const trust = this.trust(slot === 'http' ? 'cd' : slot);
    const {
      username = inUrl.username,
      password = inUrl.password,
      verifyCertificate = trust.verifyCertificate,
      writeProtected = true,
    } = request;
    await this.context.serialize(() => this.context.save({ hasFiles: true }));
    await this.#sweep;
    const source = { ...trust, url, username, password, verifyCertificate };
    const path = await this.files.fetch(slot, source, signal);
    const image = { url, name: nameOf(url), writeProtected, path };
    try {
      await this.context.serialize(() => {
        signal.throwIfAborted();
        return keep(image);
      });
    } catch (error) {
      await this.discard(image);
      throw error;
    }
  }

  async #load(slot: MediaSlot, image: Image): Promise<void> {
    const replaced = this.context.state.images[slot];
    await this.#attach(slot, image);
    await this.#save(slot, image, `${image.name} inserted in`).catch(async (error: unknown) => {
      await this.#attach(slot, replaced);
      throw error;
    });
    if (replaced) await this.discard(replaced);
  }

  async #attach(slot: MediaSlot, image: Image | undefined): Promise<void> {
    if ((await this.domain.power()) === 'On') await this.domain.changeMedium(slot, image);
  }

  #save(slot: MediaSlot, image: Image | undefined, what: string): Promise<void> {
    return this.context.save(
      { images: withImage(this.context.state.images, slot, image) },
      { kind: 'media', slot, message: `${what} the ${SLOT_NAMES[slot]}` },
    );
  }
}

type Images = Partial<Record<ImageSlot, Image>>;

export function withImage(images: Images, slot: ImageSlot, image: Image | undefined): Images {
  const others = Object.fromEntries(Object.entries(images).filter(([name]) => name !== slot));
  return image ? { ...others, [slot]: image } : others;
}

function checkCertificates(certificates: readonly string[]): void {
  if (certificates.length > MAX_CERTIFICATES) {
    throw new UnsupportedError(`a slot trusts at most ${MAX_CERTIFICATES} certificates`);
  }
  for (const pem of certificates) {
    if (pem.includes('PRIVATE KEY'))
      throw new UnsupportedError('give a certificate without its key');
    try {
      new X509Certificate(pem);
    } catch {
      throw new UnsupportedError('that is not a certificate in PEM');
    }
  }
}
