import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Registry } from '../machines/registry';
import { Ports } from '../ports/ports';
import { Settings } from '../settings';
import { Tracer } from '../trace/tracer';
import { Access } from './access/access';
import { EventPusher } from './events/pusher';
import { RedfishFront } from './http/front';
import type { Route } from './http/route';
import { RedfishServer } from './http/server';
import { accountRoutes } from './resources/accounts';
import { biosRoutes } from './resources/bios';
import { chassisRoutes } from './resources/chassis';
import { eventRoutes } from './resources/events';
import { hardwareRoutes } from './resources/hardware';
import { logRoutes } from './resources/logs';
import { managerRoutes } from './resources/managers';
import { rootRoutes } from './resources/root';
import { sensorRoutes } from './resources/sensors';
import { sessionRoutes } from './resources/sessions';
import { storageRoutes } from './resources/storage';
import { systemRoutes } from './resources/systems';
import { taskRoutes } from './resources/tasks';
import { updateRoutes } from './resources/updates';
import { virtualMediaRoutes } from './resources/virtual-media';

/** POST to a collection's Members is POST to the collection (DSP0266, "POST (create)"). */
const withMembers = (route: Route): Route[] => {
  const { path, open, create } = route;
  return create ? [route, { path: `${path}/Members`, open, create }] : [route];
};

/** Parts of our paths, and how sushy-emulator spells them. Scripts written for it follow no links. */
const SUSHY_SPELLINGS = [
  [/\/Bios(?=\/|$)/, '/BIOS'],
  [/\/VirtualMedia\/Usb(?=\/|$)/, '/VirtualMedia/Floppy'],
  [/\/Registries\/BiosAttributeRegistry[^/]*$/, '/Registries/BiosAttributeRegistry.v1_0_0'],
] as const;

const withSushySpellings = (route: Route): Route[] => [
  route,
  ...SUSHY_SPELLINGS.filter(([ours]) => ours.test(route.path)).map(([ours, theirs]) => ({
    ...route,
    path: route.path.replace(ours, theirs),
  })),
];

/** Lists every Redfish route. Routes are data, so that one handler gives them all the same behaviour. */
@Injectable()
export class RedfishService {
  constructor(
    { httpAdapter }: HttpAdapterHost,
    access: Access,
    registry: Registry,
    pusher: EventPusher,
    ports: Ports,
    tracer: Tracer,
    { mode }: Settings,
  ) {
    const routes = [
      ...rootRoutes(access, mode.hostVendor),
      ...systemRoutes,
      ...biosRoutes,
      ...hardwareRoutes,
      ...storageRoutes,
      ...virtualMediaRoutes,
      ...logRoutes,
      ...chassisRoutes,
      ...sensorRoutes,
      ...managerRoutes(registry),
      ...sessionRoutes(access),
      ...accountRoutes(access),
      ...eventRoutes(access, registry, { pusher, key: mode.key }),
      ...taskRoutes(access),
      ...updateRoutes(access),
    ];
    const allSpellings = routes.flatMap(withMembers).flatMap(withSushySpellings);
    const server = new RedfishServer(access, allSpellings);
    new RedfishFront(server, { access, registry, ports, tracer }).mount(httpAdapter.getInstance());
  }
}
