import type { IncomingMessage } from 'node:http';
import { Injectable } from '@nestjs/common';
import { type Bmc, digestOf } from '../bmc';
import { Registry } from '../machines/registry';
import { Ports } from '../ports/ports';
import { RedfishError, unavailable } from './errors';

export type Request = Pick<IncomingMessage, 'headers' | 'socket'> & { url: string };

function basicLoginDigest({ headers }: Request): Buffer {
  const encoded = /^Basic +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
  const login = Buffer.from(encoded, 'base64').toString();
  const colon = login.indexOf(':');
  if (colon < 0) throw new RedfishError('NoValidSession');
  return digestOf({ username: login.slice(0, colon), password: login.slice(colon + 1) });
}

/** A controller's only way to a BMC: one that the request's port shows and its login is good for. */
@Injectable()
export class Access {
  constructor(
    private readonly registry: Registry,
    private readonly ports: Ports,
  ) {}

  /** At least one. */
  all(request: Request): Bmc[] {
    const digest = basicLoginDigest(request);
    const scope = this.ports.scopeOf(request.socket);
    if (scope === 'host' && !this.registry.complete) {
      throw unavailable('libvirt has not yet listed its domains');
    }
    const shown = scope === 'host' ? this.registry.all().map(({ bmc }) => bmc) : [scope];
    const allowed = shown.filter((bmc): bmc is Bmc => bmc?.accepts(digest) === true);
    if (allowed.length === 0) throw new RedfishError('NoValidSession');
    return allowed;
  }

  one(request: Request, uuidOrName: string): Bmc {
    const digest = basicLoginDigest(request);
    const scope = this.ports.scopeOf(request.socket);
    const bmc = this.registry.find(uuidOrName);
    if (bmc && (scope === 'host' || scope === bmc) && bmc.accepts(digest)) return bmc;
    // Whether 401 or 404, the answer is the same for another's machine as for none.
    this.all(request);
    throw new RedfishError('ResourceMissingAtURI', [request.url]);
  }
}
