import type { Chassis } from './chassis';
import type { BmcContext } from './context';
import type { Power, PowerAction, Transition } from './power';

/**
 * Holds power actions back for the time that the BMC's profile gives. A transition is stored, because
 * its request has been answered with success.
 */
export class PowerDelay {
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: BmcContext,
    private readonly chassis: Chassis,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** The state that the machine is on its way to. */
  get target(): Power | undefined {
    const { transition } = this.context.state;
    return transition && (transition.action === 'on' ? 'On' : 'Off');
  }

  /** A request for the state that is being reached joins it. Any other calls it off. */
  async act(action: PowerAction, { atOnce = false } = {}): Promise<void> {
    const { powerOnMs, powerOffMs } = this.context.profile;
    const running = this.context.state.transition;
    if (action === 'nmi' || (!running && powerOnMs + powerOffMs === 0))
      return this.chassis.act(action);

    const isOn = (await this.chassis.power()) === 'On';
    const stops = action === 'forceOff' || action === 'gracefulShutdown';
    const cycles = isOn && action === 'cycle';
    // A restart of a running machine does not cut its power.
    const switches = cycles || isOn === stops;
    const first = cycles ? 'forceOff' : stops ? action : 'on';
    const delayMs = first === 'on' ? powerOnMs : powerOffMs;
    if (atOnce || !switches || (delayMs === 0 && !cycles)) {
      await this.#schedule(undefined);
      return this.chassis.act(action);
    }
    this.context.requireUnlocked();
    const joined = running && (running.action === 'on') === (first === 'on');
    const dueAtMs = joined ? running.dueAtMs : Date.now() + delayMs;
    await this.#schedule({ action: first, dueAtMs, thenOn: cycles });
  }

  /** Goes on with a transition that a restart of the gateway has interrupted. */
  resume(): void {
    const { transition } = this.context.state;
    clearTimeout(this.#timer);
    if (!transition) return;
    const finish = () =>
      this.#finish(transition).catch(
        (error: unknown) => this.context.retired || this.onError(error),
      );
    this.#timer = setTimeout(
      () => void finish(),
      Math.max(0, transition.dueAtMs - Date.now()),
    ).unref();
  }

  async #finish(transition: Transition): Promise<void> {
    const { context } = this;
    if (context.state.transition !== transition) return;
    let next: Transition | undefined;
    try {
      await this.chassis.act(transition.action);
      const dueAtMs = Date.now() + context.profile.powerOnMs;
      if (transition.thenOn) next = { action: 'on', dueAtMs, thenOn: false };
    } finally {
      // A request that came during the action is ahead of this in the queue, and must stay.
      await context.serialize(async () => {
        if (context.state.transition === transition) await context.save({ transition: next });
      });
      this.resume();
    }
  }

  async #schedule(transition: Transition | undefined): Promise<void> {
    if (transition === this.context.state.transition) return;
    await this.context.serialize(() => this.context.save({ transition }));
    this.resume();
  }
}
