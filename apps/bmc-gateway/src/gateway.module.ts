import { type DynamicModule, Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Libvirt } from '@softmetal/libvirt';
import type { StateStore } from './bmc';
import { Discovery } from './machines/discovery';
import type { Enrol } from './machines/enrolment';
import { Registry } from './machines/registry';
import { Ports, type PortSettings } from './ports/ports';
import { Access, type HostPolicy } from './redfish/access';
import { RootController } from './redfish/root.controller';
import { SystemsController } from './redfish/systems.controller';

export interface GatewayParts {
  libvirt: Libvirt;
  store: StateStore;
  enrol: Enrol;
  ports: PortSettings;
  hostPolicy?: HostPolicy;
}

@Module({ controllers: [RootController, SystemsController], providers: [Registry] })
export class GatewayModule {
  static of({ libvirt, store, enrol, ports, hostPolicy }: GatewayParts): DynamicModule {
    return {
      module: GatewayModule,
      providers: [
        {
          provide: Access,
          inject: [Registry, Ports],
          useFactory: (registry: Registry, open: Ports) => new Access(registry, open, hostPolicy),
        },
        {
          provide: Discovery,
          inject: [Registry],
          useFactory: (registry: Registry) => new Discovery(libvirt, registry, store, enrol),
        },
        {
          provide: Ports,
          inject: [Registry, HttpAdapterHost],
          useFactory: (registry: Registry, nest: HttpAdapterHost) =>
            new Ports(ports, registry, nest),
        },
      ],
    };
  }
}
