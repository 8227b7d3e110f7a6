import {
  type Check,
  type Host,
  type Image,
  imageKey,
  type ImageSize,
  isManaged,
  MiB,
  OPERATION_REASON,
  type Placement,
  type Power,
  RequestError,
} from '@softmetal/contracts';
import type { Keyring } from '@softmetal/credentials';
import { readStart } from '@softmetal/download';
import { messageOf } from '@softmetal/errors';
import {
  type Definition,
  hypervisorSocket,
  type IpmiRoom,
  type MachineState,
} from '@softmetal/simulator';
import {
  type Goal,
  HostBackend,
  type HostState,
  type MachineStatus,
  NoSecretsError,
  OperationError,
  RESTART_PENDING,
  type SavedFiles,
} from '../backend';
import { capacityOf, HEADER_BYTES } from '../libvirt/images/format';
import { type Assignment, assignmentsOf } from '../placement/assignments';
import { definitionOf } from './definition';

/** The `ipmi` check warns unless there are ports for this many machines on each host. */
const MACHINES_PER_HOST = 20;
const LEASE_MS = 3_600_000;

/** The hosts of one process measure each image once. */
const imageBytes = new Map<string, Promise<number>>();

function measure(image: Image): Promise<number> {
  const key = imageKey(image);
  const read = async (): Promise<number> => {
    if (image.url === undefined) throw new Error('a simulated host has no volumes: give a size');
    const signal = AbortSignal.timeout(60_000);
    const { start, totalBytes } = await readStart(image.url, HEADER_BYTES, signal);
    return capacityOf(start, totalBytes);
  };
  const bytes = imageBytes.get(key) ?? read();
  imageBytes.set(key, bytes);
  bytes.catch(() => imageBytes.delete(key));
  return bytes;
}

/** One simulated host. Its machines are records in the hypervisor that the gateway's process holds. */
export class SimulatedBackend extends HostBackend {
  /** The definitions of the last pass, which hold until one of their inputs changes. */
  private cache = { inputs: [] as unknown[], definitions: new Map<string, Definition>() };
  private retry: NodeJS.Timeout | undefined;

  constructor(
    private readonly host: Host,
    private readonly keyring: Keyring,
    private readonly simulator: { folder: string; hostCount: number },
  ) {
    super();
  }

  async converge(goal: Goal): Promise<HostState> {
    const { placement, isBusy = () => false } = goal;
    const targets = assignmentsOf(placement);
    let { machines: found, ipmi } = await this.sync();

    const inputs = [placement, goal.installation, this.keyring.secrets, this.keyring.clusterKey];
    if (inputs.some((input, index) => input !== this.cache.inputs[index]))
      this.cache = { inputs, definitions: new Map() };

    const waiting = new Map<string, MachineStatus>();
    const [define, remove]: [Definition[], string[]] = [[], []];
    for (const target of targets) {
      const { uuid, tombstone } = target.machine;
      const state = found.get(uuid);
      if (isBusy(uuid)) waiting.set(uuid, tombstone === undefined ? BUSY : { phase: 'Removing' });
      else if (tombstone !== undefined && state) remove.push(uuid);
      else if (tombstone === undefined) {
        const wanted = await this.definitionFor(target, goal, state);
        if ('phase' in wanted) waiting.set(uuid, wanted);
        else if (wanted.revision !== state?.revision) define.push(wanted);
      }
    }
    if (define.length + remove.length > 0)
      ({ machines: found, ipmi } = await this.sync(define, remove));

    const machines = new Map(
      targets.map(({ machine: { uuid } }) => [
        uuid,
        statusOf(found.get(uuid), waiting.get(uuid), ipmi),
      ]),
    );
    // Invariant 3: a machine that the placement lacks is kept, and its name stays taken.
    const strays = [...found.values()].filter(({ uuid }) => !machines.has(uuid));
    const { others } = this.host;
    const domains = [...others.domains, ...strays.map(({ name }) => name)];
    return {
      host: { ...this.host, others: { ...others, domains } },
      checks: [SIMULATED, ipmiCheck(ipmi, this.simulator.hostCount)],
      ...bridgesOf(placement),
      machines,
    };
  }

  describeOutage(placement: Placement, error: unknown): Promise<HostState> {
    const lacksSecrets = error instanceof NoSecretsError;
    if (!lacksSecrets && !(error instanceof RequestError && error.code === 'Unavailable'))
      return Promise.reject(error instanceof Error ? error : new Error(messageOf(error)));
    const reason = lacksSecrets ? 'AwaitingSecrets' : 'SimulatorUnavailable';
    const status = { phase: 'Unknown', reason, message: error.message } as const;
    const remedy = 'start "softmetal bmc-gateway --simulator" with this state folder';
    const check: Check = { name: 'simulator', result: 'failed', detail: error.message, remedy };
    return Promise.resolve({
      host: this.host,
      checks: [lacksSecrets ? error.check : check],
      ...bridgesOf(placement),
      machines: new Map(assignmentsOf(placement).map(({ machine }) => [machine.uuid, status])),
    });
  }

  async findInstallation(): Promise<string | undefined> {
    const [first] = (await this.sync()).machines.values();
    return first?.installation;
  }

  async power(target: Assignment): Promise<Power> {
    return (await this.inspect(target)).guest === undefined ? 'Off' : 'On';
  }

  async leaseExpiry(target: Assignment): Promise<number | undefined> {
    const { leasedAtMs } = await this.inspect(target);
    return leasedAtMs && leasedAtMs + LEASE_MS;
  }

  /** No packet crosses a simulated network, so none can be lost. */
  checkOverlays(): Promise<void> {
    return Promise.resolve();
  }

  saveFiles({ machine }: Assignment, { snapshot }: { snapshot: string }): Promise<SavedFiles> {
    const request = { uuid: machine.uuid, snapshot };
    return hypervisorSocket.ask(this.simulator.folder, 'disks.save', request);
  }

  async resetFiles(...[{ machine }, { from }]: Parameters<HostBackend['resetFiles']>) {
    const request = { uuid: machine.uuid, snapshot: from?.snapshot };
    await hypervisorSocket
      .ask(this.simulator.folder, 'disks.reset', request)
      .catch((error: unknown) => {
        const isRefused = error instanceof RequestError && error.code === 'Refused';
        throw isRefused ? new OperationError(error.message) : error;
      });
  }

  async measureImage(image: Image): Promise<ImageSize> {
    const bytes = await measure(image).catch((error: unknown) => {
      throw new RequestError('Unavailable', messageOf(error));
    });
    return { sizeMiB: Math.max(Math.ceil(bytes / MiB), 1) };
  }

  /** Returns a status in place of a definition that cannot be made now. */
  private async definitionFor(
    target: Assignment,
    { placement, installation, hasPassed }: Goal,
    state: MachineState | undefined,
  ): Promise<Definition | MachineStatus> {
    const { keyring } = this;
    const { fleet, machine, shape } = target;
    const commissioned = state?.commissioned === true || hasPassed(machine.uuid);
    const cached = this.cache.definitions.get(machine.uuid);
    if (cached?.commissioned === commissioned) return cached;
    const secrets = keyring.secretsFor(machine.uuid, fleet.credentials, placement.generation);
    if (!secrets) return AWAITING_SECRETS;
    const measured = new Map<string, number>();
    for (const { size, image } of shape.disks) {
      if (size !== undefined || !image) continue;
      const bytes = await measure(image).catch(messageOf);
      if (typeof bytes === 'number') measured.set(imageKey(image), bytes);
      else return this.tryAgainSoon({ phase: 'Failed', reason: 'ImageUnusable', message: bytes });
    }
    const definition = definitionOf(target, measured, {
      host: this.host.name,
      cluster: keyring.clusterId,
      installation,
      commissioned,
      sealedSecrets: keyring.seal(JSON.stringify(secrets)),
    });
    this.cache.definitions.set(machine.uuid, definition);
    return definition;
  }

  private tryAgainSoon(status: MachineStatus): MachineStatus {
    clearTimeout(this.retry);
    this.retry = setTimeout(() => this.emit('changed'), 10_000).unref();
    return status;
  }

  private async sync(define: Definition[] = [], remove: string[] = []) {
    const request = { host: this.host.name, define, remove };
    const { machines, ipmi } = await hypervisorSocket.ask(this.simulator.folder, 'sync', request);
    return { machines: new Map(machines.map((machine) => [machine.uuid, machine])), ipmi };
  }

  private inspect({ machine: { uuid } }: Assignment): Promise<MachineState> {
    return hypervisorSocket.ask(this.simulator.folder, 'inspect', { uuid });
  }
}

const SIMULATED: Check = { name: 'simulator', result: 'ok', detail: 'simulated, with no libvirt' };

const BUSY: MachineStatus = {
  phase: 'Preparing',
  reason: OPERATION_REASON,
  message: 'its disks are being copied or replaced',
};

const AWAITING_SECRETS: MachineStatus = {
  phase: 'Preparing',
  reason: 'AwaitingSecrets',
  message: 'the scheduler has not sent this host its password yet',
};

function ipmiCheck({ machines, limit, remedy }: IpmiRoom, hostCount: number): Check {
  const detail = `IPMI for up to ${machines} machines`;
  if (machines >= hostCount * MACHINES_PER_HOST) return { name: 'ipmi', result: 'ok', detail };
  const why = `${detail} in all, because ${limit}; any others get only Redfish`;
  return { name: 'ipmi', result: 'warning', detail: why, remedy };
}

function statusOf(
  state: MachineState | undefined,
  waiting: MachineStatus | undefined,
  { limit, remedy }: IpmiRoom,
): MachineStatus {
  if (!state) return waiting ?? { phase: 'Removed' };
  const { commissioned, guest, pending, ports, portFailure } = state;
  const whyNoIpmi = portFailure ? `its port is not free: ${portFailure}` : `${limit}: ${remedy}`;
  const seen = { power: guest === undefined ? 'Off' : 'On', guest, ports } as const;
  if (waiting) return { ...waiting, ...seen };
  return {
    phase: commissioned ? 'Ready' : 'Testing',
    ...seen,
    pending,
    ...(pending && RESTART_PENDING),
    ...(!ports.ipmi && { reason: 'NoIpmi', message: `it has no IPMI, since ${whyNoIpmi}` }),
  };
}

/** A simulated host has the bridges and the addresses that its placement gives it. */
function bridgesOf({ fleets }: Placement): Pick<HostState, 'bridges' | 'bridgeIp'> {
  const networks = fleets.flatMap((fleet) => fleet.networks).filter(isManaged);
  const pairs = networks.flatMap(({ bridge, address }) =>
    bridge === undefined || address === undefined ? [] : [[bridge, address] as const],
  );
  return { bridges: Object.fromEntries(pairs), bridgeIp: pairs[0]?.[1] };
}
