/** Each release makes a lab and leaves it running. Today's build then takes it over. */
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { eventually, releaseCommand, releases, startHost } from '@softmetal/rig';
import { libvirt } from '../faults/libvirt.fixture';
import { commandLine, fleet, smallSet } from '../system/cli.fixture';
import { machineFiles, names, redfish } from '../system/cluster.fixture';

const ISO = readFileSync('/usr/lib/ipxe/ipxe.iso');
const GIVEN_LOGIN = { username: 'operator', password: 'from-the-file' };
const CHANGED_PASSWORD = 'changed-by-redfish';
const RUNNING = ['given-node-0', 'lab-full-0', 'lab-plain-0'];

/** Every release reads these files, so they have only fields that the first one knows. */
const manifests = (spares = 1) => [
  fleet('lab', {
    networks: [
      { name: 'pxe', mode: 'nat', subnet: '10.1.0.0/24', bootFile: 'boot.ipxe', mtu: 1400 },
      { name: 'data', subnet: 'fd00:1::/64' },
    ],
    machineSets: [
      smallSet({ name: 'plain', power: 'on', interfaces: [{ name: 'eth0', network: 'pxe' }] }),
      smallSet({
        name: 'full',
        power: 'on',
        firmware: 'uefi',
        secureBoot: true,
        tpm: true,
        vnc: true,
        autostart: true,
        cloudInit: '#cloud-config\n',
        labels: { role: 'worker' },
        disks: ['virtio', 'scsi', 'sata'].map((bus) => ({ size: '64Mi', bus })),
        interfaces: ['pxe', 'data'].map((network, index) => ({ name: `eth${index}`, network })),
      }),
      smallSet({
        name: 'spare',
        replicas: spares,
        selfTest: 'none',
        interfaces: [{ name: 'eth0', network: 'pxe' }],
        ignition: '{"ignition":{"version":"3.4.0"}}',
      }),
    ],
  }),
  fleet('given', {
    bmc: { credentials: GIVEN_LOGIN },
    machineSets: [smallSet({ power: 'on', selfTest: 'none', cpuPolicy: 'dedicated' })],
  }),
];

describe.each(releases())('a lab that the release %s made', (commit) => {
  let host, stateDir, backup, caFile, today, guestsBefore, factsBefore;
  const machines = {};
  const logins = {};
  const apply = (cli, spares) => cli.apply({ items: manifests(spares) }, '--wait');
  const bmc = (name, method, path, body) =>
    redfish(host, machines[name], logins[name], { method, path, body });

  /** From libvirt and the kernel. A mark may be migrated, so it is left out of the definition. */
  const guests = () =>
    Promise.all(
      libvirt
        .readDomains(host)
        .filter(({ name }) => RUNNING.includes(name))
        .map(async (domain) => ({
          ...domain,
          // The leases move from the network's definition to a file.
          ips: undefined,
          definition: (
            await host.virsh('dumpxml', '--inactive', '--security-info', domain.name)
          ).replace(/<metadata>[^]*<\/metadata>/, ''),
          drives: await host.virsh('domblklist', domain.name),
        })),
    );

  /** What a user sees through the command and the BMCs. */
  async function facts(cli) {
    const { Boot, PowerRestorePolicy } = await bmc('lab-spare-0');
    const media = async (name) => {
      const { Image, Inserted } = await bmc(name, 'GET', '/VirtualMedia/Cd');
      return { Image, Inserted };
    };
    return {
      machines: (await cli.get('machines')).items,
      fleets: (await cli.get('fleets')).items,
      cordoned: (await cli.get('hosts')).items.map(({ cordoned }) => cordoned),
      login: await cli.get('credentials', 'lab-full-0'),
      media: [await media('lab-plain-0'), await media('lab-spare-0')],
      spare: { Boot, PowerRestorePolicy },
      files: await machineFiles(host),
      networks: await names(host, 'net-list'),
    };
  }

  /** Today's output may have more fields than the release's, and must have all of those. */
  async function expectNothingChanged() {
    const now = await facts(today);
    expect(now).toMatchObject(factsBefore);
    expect(now.machines.filter(({ pending, reason }) => pending || reason)).toEqual([]);
    expect(await guests()).toEqual(guestsBefore);
  }

  /** Only today's agent can report the power, so this also waits for it to make whole passes. */
  async function power(name, ResetType, reported) {
    await bmc(name, 'POST', '/Actions/ComputerSystem.Reset', { ResetType });
    await eventually(async () => expect((await today.get('machines', name)).power).toBe(reported));
  }

  beforeAll(async () => {
    host = await startHost({ name: 'laptop' });
    stateDir = join(host.dir, 'state');
    backup = join(host.dir, 'backup.json');
    const env = { SOFTMETAL_STATE_DIR: stateDir, SOFTMETAL_ACCEL: 'tcg' };
    const old = commandLine({ host, dir: host.dir, env, command: releaseCommand(commit) });
    today = commandLine({ host, dir: host.dir, env });

    await old.run('up', '--detach');
    await apply(old);
    for (const machine of (await old.get('machines')).items) {
      machines[machine.name] = machine;
      logins[machine.name] = await old.get('credentials', machine.name);
    }

    // The server ends here, so today's build has only the copies on the host.
    const images = createServer((_, response) => response.end(ISO));
    await once(images.listen(0, host.testAddress), 'listening');
    try {
      const Image = `http://${host.testAddress}:${images.address().port}/ipxe.iso`;
      for (const name of ['lab-plain-0', 'lab-spare-0']) {
        await bmc(name, 'POST', '/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia', { Image });
      }
    } finally {
      images.close();
    }
    await bmc('lab-spare-0', 'PATCH', '', {
      Boot: { BootSourceOverrideTarget: 'Cd', BootSourceOverrideEnabled: 'Continuous' },
      PowerRestorePolicy: 'AlwaysOff',
    });
    const { uuid } = machines['lab-plain-0'];
    const account = `/../../AccountService/Accounts/${uuid}`;
    await bmc('lab-plain-0', 'PATCH', account, { Password: CHANGED_PASSWORD });
    logins['lab-plain-0'].password = CHANGED_PASSWORD;
    await old.run('host', 'cordon', 'laptop');
    await old.run('backup', backup);
    caFile = old.write('ca.pem', await old.run('get', 'ca'));

    factsBefore = await facts(old);
    guestsBefore = await guests();
    expect(guestsBefore.map(({ process }) => process)).toEqual(
      RUNNING.map(() => expect.any(String)),
    );
    expect(factsBefore).toMatchObject({
      cordoned: [true],
      media: [{ Inserted: true }, { Inserted: true }],
    });
    await old.run('down');
  }, 600_000);
  afterAll(() => host?.stop());

  test('opens whole: no guest restarts or waits for a restart, and the same files change nothing', async () => {
    await today.run('up', '--detach');
    await power('lab-spare-0', 'On', 'On');
    const serialLog = host.path('/var/log/libvirt/lab-spare-0-serial.log');
    await eventually(() => expect(readFileSync(serialLog, 'latin1')).toContain('ISOLINUX'), {
      timeoutMs: 120_000,
    });
    await power('lab-spare-0', 'ForceOff', 'Off');

    expect((await apply(today)).match(/^fleet \S+ unchanged/gm)).toHaveLength(2);
    await expectNothingChanged();
  });

  test('keeps its derived, given and changed passwords, over IPMI too', async () => {
    const status = (name, { username, password }) => {
      const port = new URL(machines[name].bmc.redfish).port;
      const args = `-I lanplus -C 17 -H 127.0.0.1 -p ${port} -U ${username} -E power status`;
      return host.run('ipmitool', args.split(' '), { env: { IPMI_PASSWORD: password } });
    };
    expect(logins['given-node-0']).toMatchObject(GIVEN_LOGIN);
    for (const name of RUNNING) {
      expect((await status(name, logins[name])).stdout).toBe('Chassis Power is on');
    }
    const replaced = await today.get('credentials', 'lab-plain-0');
    await expect(redfish(host, machines['lab-plain-0'], replaced)).rejects.toThrow('401');
  });

  test('has BMCs that a client verifies with the CA certificate which it saved', async () => {
    const root = new URL('/redfish/v1', machines['lab-plain-0'].bmc.redfish).href;
    const { stdout } = await host.run('curl', ['-sSf', '--cacert', caFile, root]);
    expect(JSON.parse(stdout)).toHaveProperty('Systems');
  });

  test('comes back from its backup when the store is lost', async () => {
    await today.run('down');
    rmSync(join(stateDir, 'nats'), { recursive: true });
    await today.attempt('up', '--detach');
    await today.run('restore', backup);
    await eventually(expectNothingChanged, { timeoutMs: 60_000 });
  });

  test('can grow beside its running guests, and be removed', async () => {
    await today.run('host', 'uncordon', 'laptop');
    await apply(today, 2);
    expect(await names(host)).toEqual([...RUNNING, 'lab-spare-0', 'lab-spare-1']);
    expect(await guests()).toEqual(guestsBefore);
    const { items } = await today.get('machines', '--fleet', 'lab');
    const served = readFileSync(
      host.path('/var/lib/libvirt/dnsmasq/default_lab_pxe.hostsfile'),
      'utf8',
    );
    for (const {
      interfaces: [{ mac, ip }],
    } of items)
      expect(served).toContain(`${mac},${ip},`);

    await today.run('down', '--purge');
    const left = [await names(host), await names(host, 'net-list'), await machineFiles(host)];
    expect(left).toEqual([[], [], []]);
  });
});
