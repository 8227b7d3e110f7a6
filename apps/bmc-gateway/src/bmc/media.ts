import * as z from 'zod';
import { MediaSlot } from '@softmetal/contracts';

export { MediaSlot };

/** An image for HTTP boot is stored in the same way as media. */
export const ImageSlot = z.enum([...MediaSlot.options, 'http']);
export type ImageSlot = z.infer<typeof ImageSlot>;

export const Medium = z.object({
  /** Without credentials. */
  url: z.string(),
  name: z.string(),
  writeProtected: z.boolean(),
});
export type Medium = z.infer<typeof Medium>;

/** A medium, and the path on the host of its whole copy. */
export const Image = Medium.extend({ path: z.string() });
export type Image = z.infer<typeof Image>;

/** All that a domain is told of an image. */
export const AttachedImage = Image.pick({ path: true, writeProtected: true });
export type AttachedImage = z.infer<typeof AttachedImage>;

export const MediaTrust = z.object({
  verifyCertificate: z.boolean(),
  /** Certificates in PEM, which are trusted besides the system's and those of --media-ca-file. */
  certificates: z.array(z.string()),
});
export type MediaTrust = z.infer<typeof MediaTrust>;

export interface MediaRequest {
  url: string;
  username?: string;
  password?: string;
  /** The default is the slot's own setting. */
  verifyCertificate?: boolean;
  /** True by default. Only a USB stick can be written to, and only its copy changes. */
  writeProtected?: boolean;
  /**
   * Fetches the image even if the slot is full. The old image stays until the new copy is complete.
   */
  replace?: boolean;
}

export interface ImageSource extends MediaTrust {
  url: string;
  username?: string;
  password?: string;
}

/** One machine's files on the host. */
export interface MachineFiles {
  /** Resolves with the path of a complete copy. A failed fetch leaves no file. */
  fetch(slot: ImageSlot, source: ImageSource, signal: AbortSignal): Promise<string>;
  /** Fetches a whole image by the same rules, and keeps none of it. */
  read(source: ImageSource, signal: AbortSignal): Promise<void>;
  /**
   * If the guest, a snapshot or saved memory still uses the copy, it is removed once they no longer
   * do.
   */
  remove(path: string): Promise<void>;
  /** Removes the images that a crash or an outage has left behind. */
  removeImagesBut(paths: readonly string[]): Promise<void>;
  /** Chooses the file of a new RAID volume. */
  volumePath(id: string, drives: readonly string[]): Promise<string>;
  createVolume(path: string, bytes: number): Promise<void>;
  /** Returns false, and removes nothing, while the guest, a snapshot or saved memory uses the file. */
  removeVolume(path: string): Promise<boolean>;
}
