import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import type { Bmc } from '../bmc';
import { digestOf, sha256 } from '../bmc/account';

/** An endpoint without an address listens on the gateway's own. */
export interface Endpoint {
  address?: string;
  port: number;
}

/** The ports that show one machine alone. */
export interface Endpoints {
  ipmi?: Endpoint;
  redfish?: Endpoint;
}

export interface Served extends Endpoints {
  bmc: Bmc;
}

/** A secret is indexed by its digest, so that the time of a look-up says nothing about it. */
const keys = {
  name: (name: string) => `name ${name}`,
  plainName: (name: string) => `plain name ${name}`,
  login: (digest: Buffer) => `login ${digest.toString('base64')}`,
  operator: (digest: Buffer) => `operator ${digest.toString('base64')}`,
};

/** The machines that have a BMC now. Only Discovery adds and removes them. No look-up scans them. */
@Injectable()
export class Registry extends EventEmitter<{ changed: [uuid: string]; served: [bmc: Bmc] }> {
  /**
   * This is false until the source has listed its machines. Before that, a missing machine may
   * still exist.
   */
  complete = false;

  private readonly byUuid = new Map<string, Served>();
  private readonly index = new Map<string, Set<Bmc>>();
  private readonly indexedKeys = new Map<Bmc, string[]>();

  all(): Served[] {
    return [...this.byUuid.values()];
  }

  get(uuid: string): Bmc | undefined {
    return this.byUuid.get(uuid)?.bmc;
  }

  endpointsOf(uuid: string): Endpoints {
    return this.byUuid.get(uuid) ?? {};
  }

  /** A name without its namespace counts if only one of the machines within `reach` has it. */
  find(uuidOrName: string, reach: (bmc: Bmc) => boolean = () => true): Bmc | undefined {
    const exact = this.get(uuidOrName.toLowerCase()) ?? this.first(keys.name(uuidOrName));
    if (exact && reach(exact)) return exact;
    const namesakes = [...(this.index.get(keys.plainName(uuidOrName)) ?? [])].filter(reach);
    return namesakes.length === 1 ? namesakes[0] : undefined;
  }

  /** Returns one of the machines that have this login. */
  findByLogin(digest: Buffer): Bmc | undefined {
    return this.first(keys.login(digest));
  }

  /** Returns the machines that have this login. */
  withLogin(digest: Buffer): Iterable<Bmc> {
    return this.index.get(keys.login(digest)) ?? [];
  }

  /** Returns the machines that `reach` allows. */
  within(reach: ((bmc: Bmc) => boolean) & { among?: () => Iterable<Bmc> }): Bmc[] {
    const candidates = reach.among ? [...reach.among()] : this.all().map(({ bmc }) => bmc);
    return candidates.filter((bmc) => this.get(bmc.machine.uuid) === bmc && reach(bmc));
  }

  findByOperatorToken(token: string): Bmc | undefined {
    return this.first(keys.operator(sha256(token)));
  }

  set(served: Served): void {
    const { bmc } = served;
    if (!this.indexedKeys.has(bmc)) bmc.on('login', () => this.reindex(bmc));
    this.byUuid.set(bmc.machine.uuid, served);
    this.reindex(bmc);
    this.emit('served', bmc);
    this.emit('changed', bmc.machine.uuid);
  }

  delete(uuid: string): void {
    const bmc = this.get(uuid);
    if (!bmc) return;
    this.byUuid.delete(uuid);
    this.reindex(bmc);
    this.emit('changed', uuid);
  }

  private first(key: string): Bmc | undefined {
    const [bmc] = this.index.get(key) ?? [];
    return bmc;
  }

  /** A BMC keeps its position under each key that it still has, because lists show that order. */
  private reindex(bmc: Bmc): void {
    const current = this.get(bmc.machine.uuid) === bmc ? keysOf(bmc) : [];
    for (const key of this.indexedKeys.get(bmc) ?? []) {
      if (current.includes(key)) continue;
      this.index.get(key)?.delete(bmc);
      if (!this.first(key)) this.index.delete(key);
    }
    for (const key of current) this.index.set(key, (this.index.get(key) ?? new Set()).add(bmc));
    if (current.length > 0) this.indexedKeys.set(bmc, current);
    else this.indexedKeys.delete(bmc);
  }
}

function keysOf({ machine, operatorDigest, login }: Bmc): string[] {
  return [
    keys.name(machine.name),
    ...(operatorDigest ? [keys.operator(operatorDigest)] : []),
    ...(machine.plainName ? [keys.plainName(machine.plainName)] : []),
    ...(login ? [keys.login(digestOf(login))] : []),
  ];
}
