/** What Linux finds in a fleet's machine, beside what Redfish says of it. The tests run in order. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { eventually } from '@softmetal/rig';
import { terminal } from '../../apps/bmc-gateway/test/ipmi-guest.fixture';
import { fleet, smallSet } from '../system/cli.fixture';
import { machineFiles, redfish, startCluster } from '../system/cluster.fixture';

const TOOLS = process.env.SOFTMETAL_TOOLS ?? join(homedir(), '.cache/softmetal');
const LOGIN = { username: 'admin', password: 'for-this-test' };
const WWN = '5000c500a0000001';

const lab = (nvmeSize = '96Mi', bmc = undefined) =>
  fleet('lab', {
    bmc: { credentials: LOGIN },
    networks: [{ name: 'pxe', subnet: '192.168.111.0/24' }],
    machineSets: [
      smallSet({
        vcpus: 2,
        selfTest: 'none',
        bmc,
        interfaces: [{ name: 'eth0', network: 'pxe' }],
        disks: [
          { size: '64Mi', serial: 'virtio-0' },
          { size: nvmeSize, serial: 'nvme-0', bus: 'nvme' },
          { size: '128Mi', serial: 'ssd-0', bus: 'scsi', rotational: false, wwn: `0x${WWN}` },
          { size: '160Mi', serial: 'hdd-0', bus: 'scsi' },
          { size: '192Mi', serial: 'hdd-1', bus: 'scsi', rotational: true },
          { size: '224Mi', serial: 'sata-0', bus: 'sata', rotational: false },
        ],
      }),
    ],
  });

let cluster, host, server, url, machine, sol;

const send = (method, path, body = undefined) =>
  redfish(host, machine, LOGIN, { method, path, body });
const read = (path) => send('GET', path);
const reset = (ResetType) => send('POST', '/Actions/ComputerSystem.Reset', { ResetType });

async function boot() {
  await reset('ForceRestart');
  await sol.sees(/The guest is ready/);
}

/** Runs a command in the guest, and returns the lines that it printed. */
async function run(command) {
  sol.type(`echo '<''<<'; ${command}; echo '>''>>'\n`);
  const [, output] = await sol.sees(/<<<\s*([^<]*?)\s*>>>/);
  return output.split(/\s*\n/);
}

/** Returns each disk's serial number, MiB and whether it rotates. */
async function disksInGuest() {
  const serial =
    '$({ cat serial || cat device/serial || tail -c +5 device/vpd_pg80; } 2>/dev/null)';
  const facts = `echo ${serial} $(($(cat size) / 2048)) $(cat queue/rotational)`;
  return (await run(`for disk in /sys/block/*; do (cd $disk; ${facts}); done`)).sort();
}

beforeAll(async () => {
  cluster = await startCluster();
  host = await cluster.addHost('hv1');
  const iso = readFileSync(join(TOOLS, 'guest/linux.iso'));
  server = createServer((_, response) => response.end(iso));
  await once(server.listen(0, host.testAddress), 'listening');
  url = `http://${host.testAddress}:${server.address().port}`;

  await cluster.apply(lab(), '--wait');
  [machine] = await cluster.machines();
  const { hostname, port } = new URL(machine.bmc.redfish);
  const args = `-I lanplus -H ${hostname} -p ${port} -U admin -E sol activate`.split(' ');
  sol = terminal('stdbuf', ['-o0', 'ipmitool', ...args], {
    env: { IPMI_PASSWORD: LOGIN.password },
  });
  await sol.sees(/SOL Session operational/);
  await send('PATCH', '/VirtualMedia/Cd', { Image: `${url}/linux.iso` });
  await send('PATCH', '', { Boot: { BootSourceOverrideTarget: 'Cd' } });
  await boot();
});

afterAll(async () => {
  sol?.stop();
  server?.close();
  await cluster?.stop();
});

test('Redfish and the guest agree on every disk', async () => {
  const { Drives } = await read('/Storage/1?$expand=.');
  const rows = Drives.map(
    (drive) =>
      `${drive.SerialNumber} ${drive.CapacityBytes / 2 ** 20} ${Number(drive.MediaType === 'HDD')}`,
  );
  expect(rows).toEqual([
    ...['virtio-0 64 1', 'nvme-0 96 0', 'ssd-0 128 0'],
    ...['hdd-0 160 1', 'hdd-1 192 1', 'sata-0 224 0'],
  ]);
  expect(await disksInGuest()).toEqual(rows.sort());

  expect(Drives[1].Protocol).toBe('NVMe');
  expect(await run('cat /sys/block/nvme0n1/device/serial')).toEqual(['nvme-0']);
  expect(Drives[2].Identifiers[0].DurableName).toBe(WWN.toUpperCase());
  expect(await run('cat /sys/block/sd*/device/wwid')).toContain(`naa.${WWN}`);
});

test('a break over Serial over LAN reaches the guest', async () => {
  const counters = async () => (await run('head -2 /proc/tty/driver/serial')).join();
  expect(await counters()).not.toContain('brk:');
  sol.type('\r~B');
  await sol.sees(/\[send break\]/);
  await eventually(async () => expect(await counters()).toContain('brk:1'));
});

test("the sensors follow the guest's load", async () => {
  const watts = async () =>
    (await read(`/../../Chassis/${machine.uuid}/Sensors/SystemPower`)).Reading;
  await eventually(async () => expect(await watts()).toBeLessThan(110));
  await run('for cpu in 0 1; do (until [ -e /stop ]; do :; done &); done');
  await eventually(async () => expect(await watts()).toBeGreaterThan(130));
  await run('touch /stop');
});

test("a pulled cable takes the carrier from the guest's NIC, and Redfish shows it", async () => {
  // This guest has no network driver, so it reads the bit that the driver would: VIRTIO_NET_S_LINK_UP,
  // in the device's configuration, which QEMU puts at 0x2000 in BAR 4.
  await run(
    'nic=$(dirname $(grep -l ^0x020000 /sys/bus/pci/devices/*/class)); ' +
      'basename $nic >$nic/driver/unbind; echo 1 >$nic/enable; ' +
      'bar=$(sed -n 5p $nic/resource | cut -d" " -f1)',
  );
  const states = async () => [
    ...(await run('echo $(($(devmem $((bar + 0x2006)) 16) & 1))')),
    (await read('/EthernetInterfaces?$expand=.')).Members[0].LinkStatus,
  ];
  expect(await states()).toEqual(['1', 'LinkUp']);
  await cluster.run('link', machine.name, 'eth0', 'down');
  expect(await states()).toEqual(['0', 'LinkDown']);
  await cluster.run('link', machine.name, 'eth0', 'up');
  expect(await states()).toEqual(['1', 'LinkUp']);
});

test('BIOS settings, a BIOS update and a RAID volume reach the guest at its next boot', async () => {
  const smbios = () => run('cd /sys/class/dmi/id; cat product_serial bios_version');
  const siblings = () => run('cat /sys/devices/system/cpu/cpu0/topology/thread_siblings_list');
  const before = await disksInGuest();
  expect([await smbios(), await siblings()]).toEqual([[machine.uuid, '1.0.0'], ['0']]);

  const Attributes = { SerialNumber: 'A <&>, b', LogicalProc: 'Enabled' };
  await send('PATCH', '/Bios/Settings', { Attributes });
  await send('POST', '/../../UpdateService/Actions/UpdateService.SimpleUpdate', {
    ImageURI: `${url}/bios-2.4.1.bin`,
  });
  const { Drives } = await read('/Storage/1');
  await send('POST', '/Storage/1/Volumes', {
    RAIDType: 'RAID5',
    Links: { Drives: Drives.slice(2, 5) },
  });
  expect([await disksInGuest(), await smbios()]).toEqual([before, [machine.uuid, '1.0.0']]);

  sol.type('reboot -f\n');
  await sol.sees(/The guest is ready/);
  expect(await run('grep -c "^A .&., b$" /sys/class/dmi/id/product_serial')).toEqual(['1']);
  expect(await run('cat /sys/class/dmi/id/bios_version')).toEqual(['2.4.1']);
  expect(await siblings()).toEqual(['0-1']);
  expect(await disksInGuest()).toEqual([
    ...['nvme-0 96 0', 'sata-0 224 0'],
    ...['ssd-0 256 0', 'virtio-0 64 1'],
  ]);
  expect(await read('')).toMatchObject({ SerialNumber: 'A <&>, b', BiosVersion: '2.4.1' });
});

test('an NVMe disk can grow, and the volume outlasts that change of the definition', async () => {
  // The next test shares this boot.
  const changed = lab('1Gi', { vendor: 'dell' });
  await cluster.apply(changed);
  await reset('ForceOff');
  await cluster.apply(changed, '--wait');
  await boot();
  expect(await disksInGuest()).toEqual(expect.arrayContaining(['nvme-0 1024 0', 'ssd-0 256 0']));
});

test("Redfish and the guest's SMBIOS agree on a vendor", async () => {
  const { Manufacturer, Model } = await read('');
  expect([Manufacturer, Model]).toEqual(['Dell Inc.', 'PowerEdge R640']);
  expect(await run('cd /sys/class/dmi/id; cat sys_vendor product_name bios_vendor')).toEqual([
    Manufacturer,
    Model,
    Manufacturer,
  ]);
});

test("a machine's RAID volumes go with it", async () => {
  expect((await machineFiles(host)).join()).toContain('.raid-');
  await cluster.deleteFleets();
  await eventually(async () => expect(await machineFiles(host)).toEqual([]));
});
