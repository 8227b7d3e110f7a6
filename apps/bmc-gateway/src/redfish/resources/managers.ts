import { v5 as uuidOfName } from 'uuid';
import * as z from 'zod';
import type { Bmc } from '../../bmc';
import type { Endpoint, Registry } from '../../machines/registry';
import { parseParameters } from '../http/bodies';
import { pathFor, type Route } from '../http/route';
import { action, ENABLED, link, resource, type Resource } from '../schemas';
import { CHASSIS, MANAGER, SYSTEM } from './paths';

const RESET = 'Manager.Reset';
const ResetType = z.enum(['GracefulRestart', 'ForceRestart']);
const NETWORK_PROTOCOL = `${MANAGER}/NetworkProtocol`;

export const managerUuid = ({ machine }: Bmc): string =>
  uuidOfName(`urn:uuid:${machine.uuid}#bmc`, uuidOfName.URL);

function manager(bmc: Bmc): Resource {
  const path = pathFor(MANAGER, bmc);
  const chassis = link(pathFor(CHASSIS, bmc));
  const { vendor } = bmc.profile;
  return resource('Manager', path, `BMC of ${bmc.machine.name}`, {
    UUID: managerUuid(bmc),
    ManagerType: 'BMC',
    Manufacturer: vendor?.manufacturer ?? 'softmetal',
    Model: vendor?.bmc.model ?? 'softmetal BMC',
    FirmwareVersion: bmc.updater.versions.bmc,
    PowerState: 'On',
    Status: ENABLED,
    LogServices: link(`${path}/LogServices`),
    NetworkProtocol: link(pathFor(NETWORK_PROTOCOL, bmc)),
    VirtualMedia: link(`${path}/VirtualMedia`),
    Links: {
      ManagerForServers: [link(pathFor(SYSTEM, bmc))],
      ManagerForChassis: [chassis],
      ManagerInChassis: chassis,
    },
    Actions: action(path, RESET, { 'ResetType@Redfish.AllowableValues': ResetType.options }),
  });
}

const protocolAt = (endpoint: Endpoint | undefined) =>
  endpoint && { ProtocolEnabled: true, Port: endpoint.port };

export const managerRoutes = (registry: Registry): Route[] => [
  { path: MANAGER, get: ({ bmc }) => manager(bmc) },
  {
    path: `${MANAGER}/Actions/${RESET}`,
    act({ bmc }, body) {
      parseParameters(RESET, { ResetType: ResetType.optional() }, body);
      return bmc.reset();
    },
  },
  {
    path: NETWORK_PROTOCOL,
    get({ bmc }) {
      const { redfish, ipmi } = registry.endpointsOf(bmc.machine.uuid);
      return resource('ManagerNetworkProtocol', pathFor(NETWORK_PROTOCOL, bmc), 'BMC ports', {
        Status: ENABLED,
        HTTPS: protocolAt(redfish),
        IPMI: protocolAt(ipmi),
      });
    },
  },
];
