import { EventEmitter, once } from 'node:events';
import { Injectable } from '@nestjs/common';
import { bmcAddressOf, gatewayNamesOf } from '@softmetal/command-line';
import {
  type Check,
  type HostKeys,
  HostSecrets,
  type Placement,
  RequestError,
  type SealedToHost,
} from '@softmetal/contracts';
import { authorityCertificate, Keyring } from '@softmetal/credentials';
import { AcceptedPlacement } from './placement/accepted-placement';
import { assignmentsOf } from './placement/assignments';
import { Settings } from './settings';

/** The scheduler sends a placement's secrets just after the placement. */
const WAIT_MS = 2000;

/** Keeps what the scheduler sends in the host's keyring, and says what the host has. */
@Injectable()
export class Secrets extends EventEmitter<{ changed: [] }> {
  constructor(
    private readonly keyring: Keyring,
    private readonly accepted: AcceptedPlacement,
    private readonly settings: Settings,
  ) {
    super();
  }

  async receive(message: SealedToHost): Promise<void> {
    const { keyring } = this;
    const text = keyring.hostKey.receive(message);
    if (text === undefined) throw new RequestError('Refused', 'they are sealed to another key');
    const secrets = HostSecrets.parse(JSON.parse(text));
    // Invariant 3: a store that has lost a machine must not take its password away.
    const held = keyring.secrets?.machines ?? {};
    for (const { machine } of assignmentsOf(this.accepted.current)) {
      const kept = secrets.machines[machine.uuid] ?? held[machine.uuid];
      if (kept) secrets.machines[machine.uuid] = kept;
    }
    await keyring.save(secrets);
    this.emit('changed');
  }

  /** Waits briefly for a placement's secrets, so that one pass can act on all of it. */
  async awaitFor(placement: Placement): Promise<void> {
    const signal = AbortSignal.timeout(WAIT_MS);
    const isCovered = (): boolean =>
      assignmentsOf(placement).every(({ machine, fleet }) =>
        this.keyring.secretsFor(machine.uuid, fleet.credentials, placement.generation),
      );
    while (!signal.aborted && !isCovered())
      await once(this, 'changed', { signal }).catch(() => undefined);
  }

  async describe(): Promise<{ keys: HostKeys; checks: Check[] }> {
    const { hostKey, clusterKey, secrets } = this.keyring;
    const address = bmcAddressOf(this.settings);
    const warning: Check = {
      name: 'certificate',
      result: 'warning',
      detail: `its certificate does not name ${address}, because another host has that address too`,
      remedy: 'give one of them another --bmc-address, or retire the one that is gone',
    };
    return {
      keys: {
        publicKey: hostKey.publicKey,
        authority: await authorityCertificate(hostKey),
        names: gatewayNamesOf(this.settings),
        holdsClusterKey: clusterKey !== undefined,
        receipt: secrets?.receipt,
      },
      checks: secrets?.withheld.includes(address) ? [warning] : [],
    };
  }
}
