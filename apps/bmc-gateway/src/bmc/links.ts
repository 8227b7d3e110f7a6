import type { BmcContext } from './context';
import { UnsupportedError } from './errors';
import type { DomainControl, MachineNic } from './machine';

/** A machine's cables. One that is pulled stays so through power cycles. */
export class Links {
  constructor(
    private readonly context: BmcContext,
    private readonly domain: DomainControl,
    private readonly note: (message: string) => void,
  ) {}

  isUp({ mac, linkUp }: MachineNic): boolean {
    return linkUp && !this.context.state.linksDown.includes(mac);
  }

  /** Returns whether that has changed anything. */
  set(mac: string, up: boolean): Promise<boolean> {
    return this.context.serialize(async () => {
      const { machine, state } = this.context;
      const nic = machine.nics.find((each) => each.mac === mac.toLowerCase());
      if (!nic) {
        const macs = machine.nics.map((each) => each.mac).join(', ') || 'none';
        throw new UnsupportedError(`${machine.name} has no NIC ${mac}; it has ${macs}`);
      }
      if (nic.isPassedThrough)
        throw new UnsupportedError(`${mac} is a VF, whose link libvirt cannot switch`);
      if (up && !nic.linkUp)
        throw new UnsupportedError(`the definition of ${machine.name} keeps ${mac} down`);
      if ((await this.domain.power()) === 'On') await this.domain.setLink(nic.mac, up);
      if (this.isUp(nic) === up) return false;
      const others = state.linksDown.filter((each) => each !== nic.mac);
      await this.context.save({ linksDown: up ? others : [...others, nic.mac] });
      this.note(`The link of ${nic.mac} is ${up ? 'up' : 'down'}`);
      return true;
    });
  }

  /** Pulls the cables of a guest that somebody else has started. */
  apply(): Promise<void> {
    return this.context.serialize(async () => {
      for (const mac of this.context.state.linksDown) await this.domain.setLink(mac, false);
    });
  }
}
