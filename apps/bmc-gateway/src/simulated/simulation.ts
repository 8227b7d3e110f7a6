/** One gateway for the machines of every simulated host. */
import { join } from 'node:path';
import type { INestApplication } from '@nestjs/common';
import { bmcAddressOf, gatewayNamesOf } from '@softmetal/command-line';
import { MachineSecrets } from '@softmetal/contracts';
import { type HostKey, VersionedKey } from '@softmetal/credentials';
import { Hypervisor, type HypervisorOptions, Journal, simulatorFolder } from '@softmetal/simulator';
import { BmcState, type BmcStore, freshState } from '../bmc/state';
import { Discovery } from '../machines/discovery';
import { type Enrol, withProfile } from '../machines/enrolment';
import { Registry } from '../machines/registry';
import type { MediaSettings } from '../media/settings';
import { Ports } from '../ports/ports';
import type { Mode, PortSettings } from '../settings';
import { growYoungGeneration } from '../small-heap';
import { AgentServer } from './ironic-agent/server';
import { SimulatedSource } from './simulated-source';

export interface SimulationFlags extends MediaSettings, Omit<HypervisorOptions, 'folder'> {
  stateDir: string;
  bmcAddress?: string;
  agentPort: number;
}

/** With more machines than this, the heap is too big for a small young generation. */
const MANY_MACHINES = 5000;

/** The hosts of one simulator share a key, and each machine's secrets come with its definition. */
class SimulatorKey extends VersionedKey {
  readonly versions: readonly [HostKey];

  constructor(
    hostKey: HostKey,
    private readonly hypervisor: Hypervisor,
  ) {
    super();
    this.versions = [hostKey];
  }

  secretsOf(uuid: string): MachineSecrets | undefined {
    const text = this.open(this.hypervisor.machines.get(uuid)?.definition.sealedSecrets ?? '');
    return text === undefined ? undefined : MachineSecrets.parse(JSON.parse(text));
  }

  operatorToken(uuid: string): string | undefined {
    return this.secretsOf(uuid)?.token;
  }
}

function storeIn(journal: Journal<BmcState>): BmcStore {
  const set = (key: string, state?: BmcState) =>
    Promise.resolve().then(() => journal.set(key, state));
  return {
    read: (uuid) => Promise.resolve(journal.all.get(uuid) ?? freshState()),
    write: set,
    async remove(uuid) {
      for (const id of Object.keys(journal.all.get(uuid)?.snapshots ?? {}))
        await set(`${uuid}/${id}`);
      await set(uuid);
    },
    readSnapshot(uuid, id) {
      const state = journal.all.get(`${uuid}/${id}`);
      return state ? Promise.resolve(state) : Promise.reject(new Error(`${id} is missing`));
    },
    writeSnapshot: (uuid, id, state) => set(`${uuid}/${id}`, state),
    removeSnapshot: (uuid, id) => set(`${uuid}/${id}`),
    uuids: () => Promise.resolve([...journal.all.keys()].filter((key) => !key.includes('/'))),
  };
}

export async function startSimulation(
  flags: SimulationFlags,
  { hostKey, ports }: { hostKey: HostKey; ports: PortSettings },
  serve: (mode: Mode) => Promise<INestApplication>,
): Promise<INestApplication> {
  const folder = simulatorFolder(flags.stateDir);
  const hypervisor = await Hypervisor.open({ ...flags, folder });
  const fitHeap = (): void => {
    if (hypervisor.machines.size > MANY_MACHINES) growYoungGeneration();
    else hypervisor.once('defined', fitHeap);
  };
  fitHeap();
  const key = new SimulatorKey(hostKey, hypervisor);
  const agents = new AgentServer(hostKey, {
    bind: flags.bind,
    port: flags.agentPort,
    address: bmcAddressOf(flags),
    names: gatewayNamesOf(flags),
  });

  const enrol: Enrol = ({ machine, mark }) => {
    const [stored, secrets] = [hypervisor.machines.get(machine.uuid), key.secretsOf(machine.uuid)];
    // After the hosts' key has been replaced, the agents define every machine again.
    if (!stored || !secrets || !hypervisor.hasHostOf(stored)) return undefined;
    const { redfish, ipmi } = hypervisor.portsOf(stored);
    return {
      machine: mark?.profile ? withProfile(machine, mark.profile) : machine,
      login: { username: secrets.username, password: secrets.password },
      endpoints: {
        ipmi: ipmi === undefined ? undefined : { port: ipmi },
        redfish: redfish === flags.redfishPort ? undefined : { port: redfish },
      },
    };
  };

  const source = new SimulatedSource(hypervisor, { agents, media: flags });
  const store = storeIn(await Journal.open(join(folder, 'bmcs.jsonl'), BmcState));
  const app = await serve({ key, folder: flags.stateDir, enrol, ports, source, store });
  const [discovery, registry, openPorts] = [app.get(Discovery), app.get(Registry), app.get(Ports)];
  const failure = openPorts.failureOf('host');
  if (failure !== undefined)
    throw new Error(`${failure}: choose other ports with --redfish-port and --redfish-http-port`);
  await agents.listen();
  hypervisor.gateway = {
    settle: () => discovery.settle().then(() => openPorts.settle()),
    portFailureOf(uuid) {
      const bmc = registry.get(uuid);
      return bmc && openPorts.failureOf(bmc);
    },
  };
  openPorts.onRecovery = (uuid) => hypervisor.announce(uuid);
  await hypervisor.serve();
  await hypervisor.gateway.settle();
  source.resumeGuests();
  return app;
}
