/** Translates one request and its reply between a BMC's vendor and quirks, and the generic resources. */
import {
  type Answer,
  type Exchange,
  type Json,
  QUIRKS,
  type Transformation,
  type Vendor,
} from '@softmetal/quirks';
import type { Bmc } from '../../bmc';
import { ROOT } from '../schemas';

/** Thrown to send a quirk's answer in place of the resource's. */
export class Answered extends Error {
  constructor(readonly answer: Answer) {
    super('a quirk has answered');
  }
}

const MACHINE_PATH = /^(\/redfish\/v1)\/(Systems|Managers|Chassis)\/([^/#]+)/;
const MEDIA_PATH = /(?<=\/VirtualMedia\/)[^/]+/;

const isAnswer = (result: object): result is Answer => 'status' in result && 'document' in result;

export const hasDialect = ({ profile }: Bmc): boolean =>
  profile.vendor !== undefined || profile.quirks.length > 0;

/** Renames each path in a document, and the `Id` that repeats a path's end. */
function renamePaths(value: unknown, rename: (path: string) => string, depth = 0): unknown {
  if (typeof value === 'string') return value.startsWith(ROOT) ? rename(value) : value;
  if (typeof value !== 'object' || value === null || depth > 32) return value;
  if (Array.isArray(value)) return value.map((item) => renamePaths(item, rename, depth + 1));
  const renamed = Object.fromEntries(
    Object.entries(value).map(([name, inner]) => [name, renamePaths(inner, rename, depth + 1)]),
  );
  const path = renamed['@odata.id'];
  const isMoved = 'Id' in value && '@odata.id' in value && value['@odata.id'] !== path;
  return isMoved ? { ...renamed, Id: String(path).split('/').at(-1) } : renamed;
}

export class Dialect {
  /** The names of the quirks that have changed something. */
  readonly applied = new Set<string>();
  private readonly vendor: Vendor | undefined;
  private readonly steps: [quirk: string | undefined, Transformation][];
  private askedPath = '';

  /** On a port that machines share, a vendor's IDs would not tell them apart, so UUIDs stay. */
  constructor(
    private readonly bmc: Bmc,
    private readonly isOwnPort: boolean,
  ) {
    const { vendor, quirks } = bmc.profile;
    this.vendor = vendor;
    this.steps = quirks.map((name) => [name, QUIRKS[name]]);
    // The vendor's own actions come last, because the quirks are about the standard requests.
    if (vendor?.oem) this.steps.push([undefined, vendor.oem]);
  }

  /** Returns the generic request to carry out. @throws Answered */
  async request(asked: Omit<Exchange, 'bmc'>): Promise<Omit<Exchange, 'bmc'>> {
    const toGeneric = (path: string): string => this.genericPath(path);
    const generic = toGeneric(asked.path);
    const { uuid } = this.bmc.machine;
    const masked = generic.replace(MACHINE_PATH, (start) => start.replace(uuid, '*'));
    this.askedPath = masked.slice(ROOT.length);
    let exchange: Exchange = {
      ...asked,
      path: this.askedPath,
      // Renaming keeps an object an object.
      body: renamePaths(asked.body, toGeneric) as Json | undefined,
      bmc: await this.bmc.facts(),
    };
    for (const [name, { request }] of generic.startsWith(ROOT) ? this.steps : []) {
      exchange = this.outcomeOf(name, request?.(exchange)) ?? exchange;
    }
    const path = generic.startsWith(ROOT)
      ? ROOT + exchange.path.replace('/*', `/${uuid}`)
      : generic;
    return { ...exchange, path };
  }

  /** Applies the quirks to one resource. A resource that `$expand` has added has its own `path`. */
  reply(document: object, path = this.askedPath): object {
    let shown: Json = { ...document };
    for (const [name, { reply }] of this.steps)
      shown = this.outcomeOf(name, reply?.(shown, path)) ?? shown;
    return shown;
  }

  /** Gives the paths in a document, or a path itself, the vendor's IDs. */
  rename<T extends object | string>(value: T): T {
    const { vendor, isOwnPort } = this;
    if (!vendor) return value;
    const media: Record<string, string> = vendor.media;
    const ids: Record<string, string> = isOwnPort ? vendor.ids : {};
    const rename = (path: string): string =>
      path
        .replace(MACHINE_PATH, (whole, root: string, kind: string) =>
          ids[kind] ? `${root}/${kind}/${ids[kind]}` : whole,
        )
        .replace(MEDIA_PATH, (id) => media[id] ?? id);
    // Renaming keeps the shape.
    return renamePaths(value, rename) as T;
  }

  etag(etag: string): string {
    return this.steps.reduce((shown, [, step]) => step.etag?.(shown) ?? shown, etag);
  }

  private genericPath(path: string): string {
    const { uuid, name, plainName } = this.bmc.machine;
    const ids: Record<string, string> = (this.isOwnPort && this.vendor?.ids) || {};
    const media = Object.entries(this.vendor?.media ?? {});
    return path
      .replace(MACHINE_PATH, (whole, root: string, kind: string, id: string) =>
        [ids[kind], name, plainName].includes(id) || id.toLowerCase() === uuid
          ? `${root}/${kind}/${uuid}`
          : whole,
      )
      .replace(MEDIA_PATH, (id) => media.find(([, own]) => own === id)?.[0] ?? id);
  }

  private outcomeOf<T extends object>(
    name: string | undefined,
    result: T | Answer | undefined,
  ): T | undefined {
    if (result && name !== undefined) this.applied.add(name);
    if (result && isAnswer(result)) throw new Answered(result);
    return result;
  }
}
