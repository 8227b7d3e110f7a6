import { ClusterKey } from '@softmetal/credentials';
import { Libvirt } from '@softmetal/libvirt';
import { eventually, startHost } from '@softmetal/rig';
import { LibvirtDomain } from '../src/libvirt/libvirt-domain';
import { defineMachine } from './machines.fixture';

const key = new ClusterKey('start race');

let host, libvirt;
beforeAll(async () => {
  host = await startHost({ name: 'hv1' });
  libvirt = new Libvirt(host.libvirtUri);
  await eventually(() => expect(libvirt.connected).toBe(true));
});
afterAll(async () => {
  libvirt?.close();
  await host?.stop();
});

/** A start in the other firmware asks for an NVRAM path after it has read the definition. */
function startWhile(machine, meanwhile) {
  let done;
  async function nvramPath() {
    await (done ??= meanwhile());
    return `${host.dir}/${machine.name}.fd`;
  }
  const settings = { first: null, bios: { BootMode: 'Uefi' }, images: {} };
  return new LibvirtDomain(libvirt, machine, { nvramPath }).start(settings, { paused: true });
}

test('a start that races a resize runs the new hardware', async () => {
  const machine = await defineMachine(host, key, { name: 'resized', hardware: 'old' });
  await startWhile(machine, () => defineMachine(host, key, { ...machine, hardware: 'new' }));
  expect(await host.virsh('domstate', 'resized')).toBe('paused');
  expect(await host.virsh('dumpxml', 'resized')).toContain('hardware="new"');
});

test('a start that races a removal leaves no guest', async () => {
  const machine = await defineMachine(host, key, { name: 'removed' });
  await expect(startWhile(machine, () => host.virsh('undefine', 'removed'))).rejects.toThrow(
    'has been removed',
  );
  expect(await host.virsh('list', '--all', '--name')).not.toContain('removed');
});
