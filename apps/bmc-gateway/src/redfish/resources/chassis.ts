import type { Bmc, Power } from '../../bmc';
import { parsePatch } from '../http/bodies';
import { pathFor, type Route } from '../http/route';
import { action, link, resource, type Resource } from '../schemas';
import { RESET_TYPES } from './enums';
import { CHASSIS, MANAGER, SYSTEM } from './paths';
import {
  identityOf,
  INDICATOR,
  indicatorOf,
  powerStateOf,
  resetRoute,
  statusOf,
  wantedIndicator,
} from './systems';

const RESET = 'Chassis.Reset';

function chassis(bmc: Bmc, power: Power): Resource {
  const path = pathFor(CHASSIS, bmc);
  const managers = [link(pathFor(MANAGER, bmc))];
  return resource('Chassis', path, bmc.machine.name, {
    ...identityOf(bmc.startedMachine),
    ...indicatorOf(bmc),
    ChassisType: 'Other',
    PowerState: powerStateOf(bmc, power),
    Status: statusOf(power),
    NetworkAdapters: link(`${path}/NetworkAdapters`),
    Power: link(`${path}/Power`),
    Sensors: link(`${path}/Sensors`),
    Thermal: link(`${path}/Thermal`),
    Links: {
      ComputerSystems: [link(pathFor(SYSTEM, bmc))],
      ManagedBy: managers,
      ManagersInChassis: managers,
    },
    Actions: action(path, RESET, { 'ResetType@Redfish.AllowableValues': RESET_TYPES.all }),
  });
}

export const chassisRoutes: Route[] = [
  {
    path: CHASSIS,
    get: async ({ bmc }) => chassis(bmc, await bmc.power()),
    patch({ bmc }, body, current) {
      bmc.setIndicator(wantedIndicator(parsePatch(INDICATOR, body, current)) ?? bmc.indicator);
    },
  },
  resetRoute(CHASSIS, RESET),
];
