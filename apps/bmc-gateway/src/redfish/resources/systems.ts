import * as z from 'zod';
import type { Bmc, BootProgress, Indicator, Machine, Power } from '../../bmc';
import { RedfishError } from '../errors';
import { parseParameters, parsePatch } from '../http/bodies';
import { pathFor, type Route } from '../http/route';
import { action, ENABLED, link, resource, type Resource } from '../schemas';
import {
  BOOT_MODES,
  INDICATOR_STATES,
  OVERRIDE_SPANS,
  RESET_TYPES,
  RESTORE_POLICIES,
  targetName,
  targetsOf,
} from './enums';
import { CHASSIS, MANAGER, SYSTEM } from './paths';
import { fetching } from './virtual-media';

/** The System and the Chassis both show the identify light, under its old name and its new one. */
export const INDICATOR = {
  IndicatorLED: INDICATOR_STATES.schema,
  LocationIndicatorActive: z.boolean(),
};

export const indicatorOf = ({ indicator }: Bmc) => ({
  IndicatorLED: INDICATOR_STATES.nameOf(indicator),
  'IndicatorLED@Redfish.AllowableValues': INDICATOR_STATES.all,
  LocationIndicatorActive: indicator !== 'off',
});

export function wantedIndicator(change: {
  IndicatorLED?: Indicator;
  LocationIndicatorActive?: boolean;
}): Indicator | undefined {
  const { IndicatorLED: led, LocationIndicatorActive: active } = change;
  if (active === undefined) return led;
  if (led === undefined) return active ? 'lit' : 'off';
  if (active === (led !== 'off')) return led;
  const hint = 'It contradicts LocationIndicatorActive.';
  throw new RedfishError('PropertyValueError', ['IndicatorLED'], hint);
}

const RESET = 'ComputerSystem.Reset';

export const identityOf = ({ uuid, manufacturer, product, serial }: Machine) => ({
  UUID: uuid,
  Manufacturer: manufacturer,
  Model: product,
  SerialNumber: serial,
});

export const powerStateOf = ({ powerDelay: { target } }: Bmc, power: Power): string =>
  target && target !== power ? `Powering${target}` : power;

export const statusOf = (power: Power) =>
  power === 'On' ? ENABLED : { ...ENABLED, State: 'StandbyOffline' };

const BOOT_STATES: Record<BootProgress, string> = {
  off: 'None',
  processors: 'PrimaryProcessorInitializationStarted',
  memory: 'MemoryInitializationStarted',
  devices: 'PCIResourceConfigStarted',
  bootLoader: 'OSBootStarted',
  running: 'OSRunning',
  setup: 'SetupEntered',
};

function bootOf({ boot, firmware, machine }: Bmc): object {
  return {
    BootSourceOverrideEnabled: OVERRIDE_SPANS.nameOf(boot.lasts),
    'BootSourceOverrideEnabled@Redfish.AllowableValues': OVERRIDE_SPANS.all,
    BootSourceOverrideTarget: targetName(boot.device),
    'BootSourceOverrideTarget@Redfish.AllowableValues': [null, ...machine.bootDevices].map(
      targetName,
    ),
    // This is the mode of the next boot, because Ironic reboots a node whose new mode does not read
    // back at once.
    BootSourceOverrideMode: BOOT_MODES.nameOf(firmware.mode),
    'BootSourceOverrideMode@Redfish.AllowableValues': BOOT_MODES.all,
    HttpBootUri: boot.httpUri ?? null,
  };
}

export function system(bmc: Bmc, power: Power): Resource {
  const machine = bmc.startedMachine;
  const { sockets, cores } = machine.topology;
  const path = pathFor(SYSTEM, bmc);
  return resource('ComputerSystem', path, machine.name, {
    ...identityOf(machine),
    ...indicatorOf(bmc),
    SystemType: 'Virtual',
    PowerState: powerStateOf(bmc, power),
    PowerRestorePolicy: RESTORE_POLICIES.nameOf(bmc.restorePolicy),
    Status: statusOf(power),
    BiosVersion: bmc.updater.versions.bios,
    Boot: bootOf(bmc),
    BootProgress: { LastState: BOOT_STATES[bmc.bootProgress(power)] },
    ProcessorSummary: {
      Count: sockets,
      CoreCount: sockets * cores,
      LogicalProcessorCount: machine.vcpus,
    },
    MemorySummary: { TotalSystemMemoryGiB: machine.memoryMiB / 1024 },
    Bios: link(`${path}/Bios`),
    EthernetInterfaces: link(`${path}/EthernetInterfaces`),
    LogServices: link(`${path}/LogServices`),
    Memory: link(`${path}/Memory`),
    Processors: link(`${path}/Processors`),
    SecureBoot: link(`${path}/SecureBoot`),
    SimpleStorage: link(`${path}/SimpleStorage`),
    Storage: link(`${path}/Storage`),
    VirtualMedia: link(`${path}/VirtualMedia`),
    Links: { Chassis: [link(pathFor(CHASSIS, bmc))], ManagedBy: [link(pathFor(MANAGER, bmc))] },
    Actions: action(path, RESET, { 'ResetType@Redfish.AllowableValues': RESET_TYPES.all }),
  });
}

const lastShown = new WeakMap<Bmc, { facts: unknown[]; resource: Resource }>();

/** Clients poll the System, so it is built again only when one of the facts in it has changed. */
function polledSystem(bmc: Bmc, power: Power): Resource {
  const facts = [
    power,
    bmc.powerDelay.target,
    bmc.startedMachine,
    bmc.updater.versions.bios,
    bmc.bootProgress(power),
    bmc.boot,
    bmc.firmware.mode,
    bmc.restorePolicy,
    bmc.indicator,
  ];
  const last = lastShown.get(bmc);
  if (last?.facts.every((fact, index) => fact === facts[index])) return last.resource;
  const shown = { facts, resource: system(bmc, power) };
  lastShown.set(bmc, shown);
  return shown.resource;
}

const writableOf = ({ bootDevices }: Machine) => ({
  ...INDICATOR,
  PowerRestorePolicy: RESTORE_POLICIES.schema,
  Boot: z
    .strictObject({
      BootSourceOverrideEnabled: OVERRIDE_SPANS.schema,
      BootSourceOverrideTarget: targetsOf(bootDevices).schema,
      BootSourceOverrideMode: BOOT_MODES.schema,
      HttpBootUri: z.string().nullable(),
    })
    .partial(),
});

/** Everything that can be refused comes first, so that a refusal changes nothing. */
export async function patchSystem(bmc: Bmc, body: unknown, current: unknown): Promise<void> {
  const change = parsePatch(writableOf(bmc.machine), body, current);
  const { Boot, PowerRestorePolicy } = change;
  const indicator = wantedIndicator(change);
  if (Boot) {
    const boot = {
      device: Boot.BootSourceOverrideTarget,
      lasts: Boot.BootSourceOverrideEnabled,
      // Go clients have no null to send.
      httpUri: Boot.HttpBootUri === '' ? null : Boot.HttpBootUri,
    };
    const firmware = { mode: Boot.BootSourceOverrideMode };
    await fetching(Boot.HttpBootUri ?? '', () => bmc.configure({ boot, firmware }));
  }
  if (PowerRestorePolicy) await bmc.setRestorePolicy(PowerRestorePolicy);
  if (indicator) bmc.setIndicator(indicator);
}

export function resetRoute(path: string, name: string): Route {
  return {
    path: `${path}/Actions/${name}`,
    act({ bmc, caller }, body) {
      const { ResetType } = parseParameters(name, { ResetType: RESET_TYPES.schema }, body);
      return bmc.act(ResetType, { atOnce: caller.isOperator === true });
    },
  };
}

export const systemRoutes: Route[] = [
  {
    path: SYSTEM,
    get: async ({ bmc }) => polledSystem(bmc, await bmc.power()),
    patch: ({ bmc }, body, current) => patchSystem(bmc, body, current),
  },
  resetRoute(SYSTEM, RESET),
];
