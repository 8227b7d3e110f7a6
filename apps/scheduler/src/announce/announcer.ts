import pLimit from 'p-limit';
import * as z from 'zod';
import { type Bus, Notes } from '@softmetal/bus';
import { type Announcement, type Placement, subjectToken } from '@softmetal/contracts';
import { goneMachines, type KnownHost } from '../schedule/hosts';
import type { Snapshot } from '../schedule/snapshot';
import { statusOf } from '../views/fleets';
import { machinesOn } from '../views/machines';
import { happeningsOn, type HostFacts, HostNote } from './happenings';

const FleetNote = z.object({ readyAt: z.int() });

const HOSTS_AT_ONCE = 32;

/** What a host's events last followed from. */
interface Examined {
  placement?: Placement;
  host?: KnownHost;
}

/**
 * Tells other systems what has happened. Events follow from the state, and a note is kept only
 * after they are stored: a crash at any step has them sent again, with the same IDs.
 */
export class Announcer {
  private readonly notes: Notes;
  private readonly examined = new Map<string, Examined>();

  constructor(private readonly bus: Bus) {
    this.notes = new Notes(bus);
  }

  async announce(snapshot: Snapshot): Promise<void> {
    await this.notes.refresh();
    const { hosts, placements, retired } = snapshot;
    const changed = new Map<string, Examined>();
    for (const names of [hosts.keys(), placements.keys(), retired.keys()]) {
      for (const name of names) {
        const [placement, host] = [placements.get(name) ?? retired.get(name), hosts.get(name)];
        const last = this.examined.get(name);
        if (!last || last.placement !== placement || last.host !== host)
          changed.set(name, { placement, host });
      }
    }
    const waiting = [...changed];
    while (waiting.length > 0) {
      const batch = waiting
        .splice(0, HOSTS_AT_ONCE)
        .map(([name, now]) => this.announceHost(name, now, snapshot));
      // One that went on after another had failed could overwrite the next pass's note.
      await Promise.allSettled(batch);
      await Promise.all(batch);
    }
  }

  private async announceHost(name: string, now: Examined, snapshot: Snapshot): Promise<void> {
    const key = `host.${subjectToken(name)}`;
    const told = this.notes.get(key, HostNote);
    const { due, note } = happeningsOn(factsOf(name, now.placement, snapshot), told);
    await this.send(due);
    if (JSON.stringify(note) !== JSON.stringify(told)) await this.notes.put(key, note);
    this.examined.set(name, now);
  }

  /** Only on a snapshot that has been planned: before that, a new fleet has nothing to wait for. */
  async announceFleets(snapshot: Snapshot): Promise<void> {
    for (const record of snapshot.fleets.values()) {
      const { generation, state } = record;
      const { namespace, name } = record.fleet.metadata;
      const key = `fleet.${subjectToken(namespace)}.${subjectToken(name)}`;
      if (state !== 'active' || this.notes.get(key, FleetNote)?.readyAt === generation) continue;
      const { phase, ready: machines } = statusOf(record, snapshot);
      if (phase !== 'Ready') continue;
      const id = `${namespace}/${name}/ready/${generation}`;
      await this.send([
        { name: 'fleet.ready', id, data: { namespace, name, generation, machines } },
      ]);
      await this.notes.put(key, { readyAt: generation });
    }
  }

  /** One connection keeps the order of what is in flight together. */
  private async send(due: Announcement[]): Promise<void> {
    await pLimit(64).map(due, (announcement) => this.bus.emit(announcement));
  }
}

function factsOf(name: string, placement: Placement | undefined, snapshot: Snapshot): HostFacts {
  const host = snapshot.hosts.get(name);
  const retired = snapshot.retired.has(name);
  const seen = new Map(host?.report.machines.map((machine) => [machine.uuid, machine]));
  const gone = host && placement && goneMachines(placement, host.report);
  return {
    name,
    silence: retired ? undefined : host?.silence,
    machines: (placement ? machinesOn(placement, snapshot) : []).map((view) => ({
      view,
      seen: seen.get(view.uuid),
      gone: retired || (gone?.has(view.uuid) ?? false),
    })),
  };
}
