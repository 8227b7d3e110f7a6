import { randomBytes, randomUUID } from 'node:crypto';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NestFactory } from '@nestjs/core';
import { ClusterKey, Keyring } from '@softmetal/credentials';
import { buildXml, machineMarkElement } from '@softmetal/libvirt';
import { eventually } from '@softmetal/rig';
import { MachinesModule, withSettings } from '../src/gateway.module';
import { enrolByMark } from '../src/machines/enrolment';
import { Registry } from '../src/machines/registry';
import { DEFAULT_MEDIA } from '../src/media/settings';
import { guestDisk } from './guest.fixture';

/** The gateway without its protocols, in this process, over a real host. */
export function modelOn(host) {
  const secret = randomBytes(32).toString('base64');
  const key = new ClusterKey(secret);
  const stateDir = join(host.dir, 'bmc');
  let app, registry;

  const model = {
    key,
    stateDir,

    async start(media = {}) {
      const clusterKeyFile = join(host.dir, 'cluster.key');
      await writeFile(clusterKeyFile, secret);
      const keyring = await Keyring.open({ stateDir: host.dir, clusterKeyFile });
      const mode = { key: keyring, folder: host.dir, enrol: enrolByMark(keyring) };
      const settings = { mode, libvirtUri: host.libvirtUri, media: { ...DEFAULT_MEDIA, ...media } };
      app = await NestFactory.createApplicationContext(withSettings(MachinesModule, settings), {
        logger: false,
      });
      registry = app.get(Registry);
      await eventually(() => expect(registry.complete).toBe(true));
    },

    stop: () => app.close(),

    async restart(media = {}) {
      await model.stop();
      await model.start(media);
    },

    /** The files that machines have on the host, apart from their disks. */
    async files() {
      const folders = ['/var/lib/libvirt/images', '/var/lib/libvirt/qemu/nvram'];
      const list = (folder) => readdir(host.path(folder), { recursive: true, withFileTypes: true });
      const entries = (await Promise.all(folders.map(list))).flat();
      return entries.filter((entry) => entry.isFile()).map(({ name }) => name);
    },

    /** A machine that boots `guestDisk('DISK')`, with its order given the older way, in <os>. */
    async define(
      name,
      { chipset = 'q35', uefi = false, os = {}, devices = {}, commissioned = true } = {},
    ) {
      const uuid = randomUUID();
      const [disk, log, file] = ['img', 'log', 'xml'].map((end) =>
        join(host.dir, `${name}.${end}`),
      );
      const owner = { cluster: key.id, namespace: 'default', fleet: 'lab', name };
      const bmc = { port: 6230, username: 'admin' };
      const feature = ['enrolled-keys', 'secure-boot'].map((one) => ({
        '@name': one,
        '@enabled': 'no',
      }));
      const domain = {
        '@type': 'qemu',
        name,
        uuid,
        metadata: machineMarkElement({ format: 1, revision: '1', ...owner, bmc, commissioned }),
        memory: { '@unit': 'MiB', '#': 256 },
        os: {
          ...(uefi
            ? { '@firmware': 'efi', firmware: { feature } }
            : { bios: { '@useserial': 'yes' } }),
          type: { '@machine': chipset, '#': 'hvm' },
          boot: { '@dev': 'hd' },
          ...os,
        },
        features: { acpi: {} },
        devices: {
          serial: { '@type': 'pty', log: { '@file': log, '@append': 'on' } },
          ...devices,
          disk: [
            { '@type': 'file', source: { '@file': disk }, target: { '@dev': 'vda' } },
            devices.disk,
          ],
        },
      };
      await writeFile(disk, guestDisk('DISK'));
      await writeFile(log, '');
      await writeFile(file, buildXml({ domain }));
      await host.virsh('define', file);
      await eventually(() => expect(registry.get(uuid)).toBeDefined());

      let seen = 0;
      const machine = {
        name,
        uuid,
        get bmc() {
          return registry.get(uuid);
        },
        state: () => host.virsh('domstate', name),
        processId: () => host.virsh('domid', name),
        /** Waits for this on the serial port, and resolves with all since the last such wait. */
        shows: (pattern) =>
          eventually(
            async () => {
              const text = (await readFile(log, 'latin1')).slice(seen);
              expect(text).toMatch(pattern);
              seen += text.length;
              return text;
            },
            { timeoutMs: 90_000 },
          ),
        /** Keeps the console until the guest has reacted, as `reaction` tells. */
        async type(keys, reaction) {
          const viewer = machine.bmc.console.attach(() => undefined);
          viewer.write(Buffer.from(keys));
          return reaction().finally(() => viewer.close());
        },
      };
      return machine;
    },
  };
  return model;
}
