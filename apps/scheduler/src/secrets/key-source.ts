import { Logger } from '@nestjs/common';
import { RequestError } from '@softmetal/contracts';
import {
  type ClusterKey,
  parseClusterKey,
  readClusterKey,
  rotateKeyFile,
} from '@softmetal/credentials';
import { hasCode, messageOf } from '@softmetal/errors';
import { cachedFile } from '@softmetal/state-folder';

/** The scheduler's key file. A version that is appended to it is taken up without a restart. */
export class KeySource {
  private readonly logger = new Logger('key');
  private readonly readFile: () => ClusterKey | undefined;
  private problem: string | undefined;

  private constructor(
    private readonly path: string,
    private key: ClusterKey,
  ) {
    this.readFile = cachedFile(path, parseClusterKey);
  }

  static async open(path: string): Promise<KeySource> {
    return new KeySource(path, await readClusterKey(path));
  }

  /** Returns the same object until there is a new version. A file that has lost one is ignored. */
  read(): ClusterKey {
    try {
      const found = this.readFile();
      if (!found || this.key.versions.some(({ id }, index) => found.versions[index]?.id !== id))
        throw new Error(`${this.path} no longer holds the key that is in use`);
      if (found.version > this.key.version) this.key = found;
      this.problem = undefined;
    } catch (error) {
      if (this.problem !== messageOf(error)) this.logger.error(messageOf(error));
      this.problem = messageOf(error);
    }
    return this.key;
  }

  async rotateTo(version: number): Promise<void> {
    if (this.read().version >= version) return;
    if (this.problem !== undefined) throw new RequestError('Refused', this.problem);
    await rotateKeyFile(this.path, version).catch((error: unknown) => {
      if (!['EROFS', 'EACCES', 'EPERM', 'EBUSY'].some((code) => hasCode(error, code))) throw error;
      throw new RequestError(
        'Refused',
        `the scheduler cannot write its key file, ${this.path}. With the chart, upgrade with ` +
          `clusterKey.version=${version}. Otherwise append the line "rotated: " with the output of ` +
          '"openssl rand -base64 32" to the key, give every scheduler that file, and restart them',
      );
    });
  }
}
