import { NestFactory } from '@nestjs/core';
import { Keyring, readOrCreateClusterKey } from '@softmetal/credentials';
import { eventually, startHost } from '@softmetal/rig';
import { HostBackend } from '../backend';
import { testHostBackend } from '../backend.fixture';
import { program, Settings } from '../settings';
import { LibvirtModule } from './libvirt-backend';

let host, app;

beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  await readOrCreateClusterKey(`${host.dir}/cluster.key`);
});

afterAll(async () => {
  await app?.close();
  await host?.stop();
});

testHostBackend({
  async restart() {
    await app?.close();
    const settings = {
      ...program.opts(),
      hostName: 'hv1',
      accel: 'tcg',
      stateDir: host.dir,
      libvirtUri: host.libvirtUri,
    };
    const providers = [
      { provide: Settings, useValue: settings },
      { provide: Keyring, useValue: await Keyring.open(settings) },
    ];
    const root = { module: LibvirtModule, providers };
    app = await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false });
    const backend = app.get(HostBackend);
    await eventually(() => backend.findInstallation());
    return backend;
  },
  powerOn: ({ machine }) => host.virsh('start', machine.uuid),
  async cutOff() {
    await host.stopLibvirtd();
    return () => host.startLibvirtd();
  },
});
