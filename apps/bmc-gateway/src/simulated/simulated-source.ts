import type { Hypervisor } from '@softmetal/simulator';
import type { DomainControl, Machine, MachineFiles } from '../bmc';
import { type Definition, MachineSource } from '../machines/source';
import type { Guest } from './guest';
import { machineOf } from './hardware';
import { reach, SimulatedDomain, type Surroundings } from './simulated-domain';
import { SimulatedFiles } from './simulated-files';

/** Simulated hosts never reboot: a guest runs on when the simulator starts again. */
const HOST_BOOT = 'simulated';

/** The machines of simulated hosts. */
export class SimulatedSource extends MachineSource {
  override readonly announcesEveryChange = true;
  private readonly surroundings: Surroundings;

  constructor(
    private readonly hypervisor: Hypervisor,
    parts: Pick<Surroundings, 'agents' | 'media'>,
  ) {
    super();
    const guests = new Map<string, Guest>();
    this.surroundings = { ...parts, hypervisor, guests, events: this };
    hypervisor.on('serving', () => this.emit('connectionChanged'));
    hypervisor.on('defined', (uuid) => {
      if (hypervisor.machines.has(uuid)) guests.get(uuid)?.onDefined();
      else this.domainOf(uuid).endGuest();
      this.emit('changed', uuid);
    });
  }

  get connected(): boolean {
    return this.hypervisor.isServing;
  }

  /** Lets the guests that were running when the last process ended go on. */
  resumeGuests(): void {
    for (const [uuid, { guest }] of this.hypervisor.machines)
      if (guest && !this.surroundings.guests.has(uuid)) this.domainOf(uuid).beginGuest().run();
  }

  list(): Promise<string[]> {
    return reach(this.hypervisor, () => [...this.hypervisor.machines.keys()]);
  }

  describe(uuid: string): Promise<Definition | undefined> {
    return reach(this.hypervisor, () => {
      const { definition, port = 0 } = this.hypervisor.machines.get(uuid) ?? {};
      if (!definition) return undefined;
      const { cluster, profile, username } = definition;
      return {
        machine: machineOf(definition),
        mark: { cluster, profile, bmc: { port, username } },
      };
    });
  }

  open({ uuid }: Machine): { domain: DomainControl; files: MachineFiles } {
    return { domain: this.domainOf(uuid), files: new SimulatedFiles(uuid, this.surroundings) };
  }

  hasVolume(uuid: string, _mediaDir: string, path: string): Promise<boolean> {
    const { hypervisor } = this;
    return reach(
      hypervisor,
      () => hypervisor.machines.get(uuid)?.disks.volumes[path] !== undefined,
    );
  }

  /** A machine's volumes go with its definition. */
  removeFiles(uuid: string): Promise<void> {
    return reach(this.hypervisor, () => {
      if (this.hypervisor.machines.has(uuid)) this.hypervisor.change(uuid, { media: {} });
    });
  }

  hostBoot(): Promise<string> {
    return reach(this.hypervisor, () => HOST_BOOT);
  }

  private domainOf(uuid: string): SimulatedDomain {
    return new SimulatedDomain(uuid, this.surroundings);
  }
}
