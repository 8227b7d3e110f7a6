import { type DynamicModule, Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Libvirt } from '@softmetal/libvirt';
import type { BmcFactory } from './machines/bmc-factory';
import { Discovery } from './machines/discovery';
import type { Enrol } from './machines/enrolment';
import { Registry } from './machines/registry';
import { Ports, type PortSettings } from './ports/ports';
import { Access, type HostPolicy } from './redfish/access';
import { RedfishServer } from './redfish/http/server';
import { serveRedfish } from './redfish/service';

export interface GatewayParts {
  libvirt: Libvirt;
  bmcs: BmcFactory;
  enrol: Enrol;
  ports: PortSettings;
  hostPolicy?: HostPolicy;
}

@Module({ providers: [Registry] })
export class GatewayModule {
  static of({ libvirt, bmcs, enrol, ports, hostPolicy }: GatewayParts): DynamicModule {
    return {
      module: GatewayModule,
      providers: [
        {
          provide: Access,
          inject: [Registry, Ports],
          useFactory: (registry: Registry, open: Ports) => new Access(registry, open, hostPolicy),
        },
        {
          provide: RedfishServer,
          inject: [HttpAdapterHost, Access, Registry],
          useFactory: (nest: HttpAdapterHost, access: Access, registry: Registry) =>
            serveRedfish(nest.httpAdapter.getInstance(), access, registry),
        },
        {
          provide: Discovery,
          inject: [Registry],
          useFactory: (registry: Registry) => new Discovery(libvirt, registry, bmcs, enrol),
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
