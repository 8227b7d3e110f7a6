import { Module, type DynamicModule } from '@nestjs/common';
import { Control } from './control/control';
import { LibvirtSource } from './libvirt/libvirt-source';
import { BmcFactory } from './machines/bmc-factory';
import { Discovery } from './machines/discovery';
import { Recovery } from './machines/recovery';
import { Registry } from './machines/registry';
import { MachineSource } from './machines/source';
import { Ports } from './ports/ports';
import { Access } from './redfish/access/access';
import { EventPusher } from './redfish/events/pusher';
import { RedfishService } from './redfish/service';
import { Settings } from './settings';
import { Tracer } from './trace/tracer';

/** Keeps a BMC for each machine of the source. */
@Module({
  providers: [
    {
      provide: MachineSource,
      inject: [Settings],
      useFactory: (settings: Settings) => settings.mode.source ?? new LibvirtSource(settings),
    },
    BmcFactory,
    Registry,
    Recovery,
    Discovery,
  ],
  exports: [Registry],
})
export class MachinesModule {}

/** Serves those BMCs on their ports. IPMI and the console need no providers of their own. */
@Module({
  imports: [MachinesModule],
  providers: [Tracer, Control, Ports, Access, EventPusher, RedfishService],
})
export class GatewayModule {}

/** Lets every provider under `module` inject the settings. */
export function withSettings(module: DynamicModule['module'], settings: Settings): DynamicModule {
  const providers = [{ provide: Settings, useValue: settings }];
  return { module, global: true, providers, exports: providers };
}
