/** Each test reads its result from the host's kernel or from inside a guest, and builds on the last. */
import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { eventually } from '@softmetal/rig';
import { fleet, smallSet } from '../system/cli.fixture';
import { FILES, FILES_PORT, guestOf, serveGuest } from './guest.fixture';
import { connectToHypervisor, quote, SLOW } from './hypervisor.fixture';
import { readKernel } from './kernel.fixture';

const TIMEOUT_MS = 1_800_000;
const BRIEF = { timeoutMs: 120_000 };
const step = (name, body) => test(name, body, TIMEOUT_MS);

const PACKAGE = '"$(npm root --global)/softmetal"';
const GATEWAY = '192.168.142.1';
const FILES_URL = `http://${GATEWAY}:${FILES_PORT}`;
const pxe = {
  name: 'pxe',
  mode: 'nat',
  subnet: `${GATEWAY}/24`,
  bootFile: `${FILES_URL}/boot.ipxe`,
};
const eth0 = { name: 'eth0', network: 'pxe' };

/** A machine that boots the test's Linux from the network as soon as it is defined. */
const linuxSet = (overrides) =>
  smallSet({ boot: ['network'], selfTest: 'none', power: 'on', interfaces: [eth0], ...overrides });

let host, kernel;
/** What the shell needs before `softmetal`, to find the services. */
let settings = '';

const softmetal = (args, options) => host.sh(`${settings} softmetal ${args}`, options);
const list = async (kind) => JSON.parse(await softmetal(`get ${kind} -o json`)).items;
const machines = async () => Object.fromEntries((await list('machines')).map((m) => [m.set, m]));
const apply = (manifest) =>
  softmetal('apply -f - --wait --timeout 1500s', { input: stringify(manifest) });
const remove = (name) => softmetal(`delete fleet ${name} --wait --timeout 900s`);

/** Returns a function that sends requests to a machine's Redfish System. */
async function redfishOf({ name, bmc }) {
  const { username, password } = JSON.parse(await softmetal(`get credentials ${name} -o json`));
  return async (method, path = '', body = undefined) => {
    const data = body ? `--json ${quote(JSON.stringify(body))}` : '';
    const login = quote(`${username}:${password}`);
    const reply = await host.sh(
      `curl -sSk --noproxy '*' --fail-with-body -u ${login} -X ${method} ${data} ${bmc.redfish}${path}`,
    );
    return reply && JSON.parse(reply);
  };
}

beforeAll(async () => {
  host = await connectToHypervisor();
  kernel = await readKernel(host);
  await serveGuest(host, [...new Set(kernel.vfs.map(({ driver }) => driver))]);
  await host.write('/tmp/softmetal.tgz', readFileSync(process.env.SOFTMETAL_TARBALL));
  await host.sh('npm install --global --offline /tmp/softmetal.tgz');
}, TIMEOUT_MS);

afterAll(() => host?.close(), TIMEOUT_MS);

describe('installed from the tarball, under "softmetal up"', () => {
  step('the quickstart comes to Ready on KVM, with the libvirt and NATS of the host', async () => {
    const { all, exitCode } = await host.attempt(
      `softmetal up --detach -f ${PACKAGE}/examples/quickstart.yaml`,
    );
    expect({ all, exitCode }).toMatchObject({ exitCode: 0 });
    expect(all).toContain(`libvirt ${await host.sh('virsh --version')} answers; KVM;`);
    expect(all).toMatch(/lab-worker-0 +Ready[^]*lab-worker-1 +Ready/);
    if (host.isEmulated) expect(all).toContain('libvirt 11.');
  });

  step('a member of the group libvirt runs the client commands without root', async () => {
    await host.sh('useradd --create-home --groups libvirt softmetal-test');
    const asUser = (args) => host.attempt(`runuser --login softmetal-test -c 'softmetal ${args}'`);
    expect(await asUser('power lab-worker-0 on')).toMatchObject({ all: 'On', exitCode: 0 });
    expect(await kernel.qemuOf('lab-worker-0')).toMatchObject({ user: 'libvirt-qemu' });
    expect((await asUser('get machines')).all).toMatch(/lab-worker-0 +\S+ +Ready +On/);
    expect((await asUser('doctor')).all).toMatch(/^ok +libvirt /);
    expect(await asUser('down --purge')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/needs root/),
    });
    expect(await asUser('delete fleet lab --wait')).toMatchObject({ exitCode: 0 });
    expect(await host.sh('virsh list --all --name')).not.toContain('lab-worker');
  });

  step('the inventory agrees with lscpu, numactl and sysfs', async () => {
    const [{ cells, vfs }] = await list('hosts');
    expect(cells.map(({ id, cores, hugepages }) => ({ id, cores, hugepages }))).toEqual(
      kernel.cells.map(({ id, cores, hugepages }) => ({ id, cores, hugepages })),
    );
    expect(vfs).toEqual(kernel.vfs.map(({ address, pf, cell }) => ({ address, pf, cell })));

    // The agent keeps 1Gi for the host, and rounds in each cell.
    const total = (list) => list.reduce((sum, { memoryMiB }) => sum + memoryMiB, 0);
    expect(Math.abs(total(kernel.cells) - 1024 - total(cells))).toBeLessThan(2 * cells.length);
  });

  step('a VF that is in use, or whose PF is down, is not offered', async () => {
    const [first, second] = kernel.vfs;
    const last = kernel.vfs.at(-1);
    const nameOf = ({ address }) => host.sh(`ls /sys/bus/pci/devices/${address}/net`);
    const [ofHost, ofPod] = [await nameOf(first), await nameOf(second)];
    const withheld = async () => (await list('hosts'))[0].withheldVfs;

    await host.sh(`ip address add 10.99.0.1/24 dev ${ofHost}
      ip netns add softmetal-pod; ip link set ${ofPod} netns softmetal-pod
      ip link set ${last.pf} down`);
    await eventually(async () => {
      const reasons = Object.fromEntries((await withheld()).map((vf) => [vf.address, vf.reason]));
      expect([first, second, last].map(({ address }) => reasons[address])).toEqual([
        'in use',
        'in use',
        'on a PF that is down',
      ]);
    }, BRIEF);

    await host.sh(
      `ip address flush dev ${ofHost}; ip netns delete softmetal-pod; ip link set ${last.pf} up`,
    );
    await eventually(async () => expect(await withheld()).toBeUndefined(), BRIEF);
  });

  describe('dedicated machines with hugepages and VFs', () => {
    let pfs, excluded, placed;
    const dedicated = { vcpus: 2, cpuPolicy: 'dedicated' };
    const lab = ({ morePages = [], moreVfs = [] } = {}) =>
      fleet('numa', {
        cpuExclude: String(excluded),
        networks: [
          pxe,
          { name: 'data', mode: 'sriov', physicalFunctions: [pfs[1].pf], vlan: 100 },
          {
            name: 'pair',
            mode: 'sriov',
            physicalFunctions: pfs.map(({ pf }) => pf),
            bond: true,
            vlan: 100,
          },
        ],
        machineSets: [
          linuxSet({
            ...dedicated,
            name: 'vf',
            hugepages: '2Mi',
            interfaces: [eth0, { name: 'eth1', network: 'data' }],
          }),
          linuxSet({
            ...dedicated,
            name: 'bond',
            memory: '1Gi',
            hugepages: '1Gi',
            interfaces: [eth0, { name: 'bond0', network: 'pair' }],
          }),
          linuxSet({ name: 'shared', boot: ['disk'] }),
          ...morePages,
          ...moreVfs,
        ],
      });

    step(
      "pages with no hugetlbfs mount are withheld until doctor's remedy is applied",
      async () => {
        const findings = await softmetal('doctor');
        const [, line, mount] = /remedy: add "(hugetlbfs .*?)".* run "(.*?)"/.exec(findings) ?? [];
        // A real host may have the mount already.
        if (!line && !host.isEmulated) return;
        const needy = fleet('needy', {
          machineSets: [smallSet({ hugepages: '1Gi', memory: '1Gi' })],
        });
        await expect(
          softmetal('plan -f - --hosts <(softmetal get hosts -o json)', {
            input: stringify(needy),
          }),
        ).rejects.toThrow(/has no hugetlbfs mount/);

        await host.sh(`echo ${quote(line)} >>/etc/fstab; ${mount}; systemctl restart libvirtd`);
        await eventually(async () => {
          const [{ phase, unmountedHugepages }] = await list('hosts');
          expect({ phase, unmountedHugepages }).toEqual({ phase: 'Ready' });
        }, SLOW);
      },
    );

    step('they start', async () => {
      // One PF from each of two cells.
      pfs = kernel.cells.slice(0, 2).map(({ id }) => kernel.vfs.find(({ cell }) => cell === id));
      excluded = kernel.cells[pfs[1].cell === kernel.cells[0].id ? 1 : 0].cores[0][0];
      await apply(lab());
      placed = await machines();
      expect(Object.values(placed).map(({ power }) => power)).toEqual(['On', 'On', 'On']);
    });

    step(
      'their threads run on the planned CPUs, on no excluded one, and float on no isolated one',
      async () => {
        for (const { name, cpus, cell } of [placed.vf, placed.bond]) {
          const { vcpus, threads } = await kernel.qemuOf(name);
          expect(vcpus).toEqual(cpus.map((cpu) => [cpu]));
          for (const allowed of threads) expect(cpus).toEqual(expect.arrayContaining(allowed));
          expect(kernel.cells.find(({ id }) => id === cell).cores.flat()).toEqual(
            expect.arrayContaining(cpus),
          );
        }
        const { threads } = await kernel.qemuOf(placed.shared.name);
        for (const allowed of threads) expect(allowed).toEqual(placed.shared.cpus);
        expect(placed.shared.cpus.filter((cpu) => kernel.isolated.includes(cpu))).toEqual([]);
        const all = Object.values(placed).flatMap(({ cpus }) => cpus);
        expect(new Set([...all, excluded]).size).toBe(all.length + 1);
      },
    );

    step('their memory and hugepages come from the planned cell', async () => {
      for (const [{ name, cell, memoryMiB }, pageKiB] of [
        [placed.vf, 2048],
        [placed.bond, 1024 * 1024],
      ]) {
        const { memory } = await kernel.qemuOf(name);
        expect(memory.filter((pages) => pages.pageKiB > 4)).toEqual([
          { cell, pageKiB, count: (memoryMiB * 1024) / pageKiB },
        ]);
      }
      const { memory } = await kernel.qemuOf(placed.shared.name);
      expect(memory).toMatchObject([{ cell: placed.shared.cell, pageKiB: 4 }]);
    });

    step('a VF of the right cell is bound to VFIO, with its MAC and VLAN', async () => {
      const { cell, vfs, interfaces } = placed.vf;
      expect(cell).toBe(pfs[1].cell);
      expect(await kernel.vfState(vfs[0])).toEqual({
        driver: 'vfio-pci',
        cell,
        mac: interfaces[1].mac,
        vlan: 100,
        trust: false,
      });
      const guest = await guestOf(host, placed.vf);
      expect(await guest('cat /sys/class/net/eth1/address')).toBe(interfaces[1].mac);
    });

    step(
      'a dedicated guest sees its threads, and its QEMU stays within what is booked',
      async () => {
        const guest = await guestOf(host, placed.vf);
        const threads = kernel.cells[0].cores[0].length;
        const siblings = await guest(
          'cat /sys/devices/system/cpu/cpu0/topology/thread_siblings_list',
        );
        expect(siblings).toBe(threads > 1 ? '0-1' : '0');
        // Hugepages are no part of the resident size, so that is all QEMU's own.
        const [{ overheadMiB }] = await list('hosts');
        expect((await kernel.qemuOf(placed.vf.name)).residentMiB).toBeLessThan(overheadMiB);
      },
    );

    step('the legs of a bond have MACs of their own, and each carries its traffic', async () => {
      const { vfs, interfaces } = placed.bond;
      const { legMacs } = interfaces[1];
      expect(new Set(legMacs).size).toBe(2);
      for (const [leg, address] of vfs.entries()) {
        expect(await kernel.vfState(address)).toMatchObject({ mac: legMacs[leg], trust: true });
      }
      const [guest, peer] = [await guestOf(host, placed.bond), await guestOf(host, placed.vf)];
      expect((await guest('cat /sys/class/net/eth[12]/address')).split('\n')).toEqual(legMacs);

      await peer('ip link set eth1 up; ip address add 10.100.0.1/24 dev eth1');
      await guest(`cd /sys/class/net/bond0/bonding; echo active-backup >mode; echo 100 >miimon
        echo active >fail_over_mac
        echo +eth1 >slaves; echo +eth2 >slaves
        ip link set bond0 up; ip address add 10.100.0.2/24 dev bond0`);
      for (const leg of ['eth1', 'eth2']) {
        const overLeg = `cd /sys/class/net/bond0/bonding; echo ${leg} >active_slave; cat active_slave
          ping -c 1 -W 4 10.100.0.1`;
        await eventually(
          async () =>
            expect(await guest(overLeg)).toMatch(new RegExp(`^${leg}\n[^]* 0% packet loss`)),
          BRIEF,
        );
      }
    });

    step('a machine that needs one more VF or page than there is stays unplaced', async () => {
      const taken = Object.values(placed).flatMap(({ vfs }) => vfs);
      const left = kernel.vfs.filter(
        ({ pf, address }) => pf === pfs[1].pf && !taken.includes(address),
      );
      const interfaces = [...left, 'one more'].map((_, n) => ({
        name: `eth${n}`,
        network: 'data',
      }));
      const free = await Promise.all(kernel.cells.map(({ id }) => kernel.freePages(id, 2048)));
      const memory = `${(Math.max(...free) + 1) * 2}Mi`;
      const tooMuch = lab({
        moreVfs: [smallSet({ name: 'vfs', interfaces })],
        morePages: [smallSet({ name: 'pages', hugepages: '2Mi', memory })],
      });
      await expect(apply(tooMuch)).rejects.toThrow('does not fit');
      const { unplaced } = JSON.parse(await softmetal('get machines -o json'));
      const message = unplaced.map((machine) => machine.message).join('\n');
      expect(message).toMatch(new RegExp(`vfs needs \\d+ VFs? of ${pfs[1].pf}`));
      expect(message).toMatch(new RegExp(`pages needs .*${Math.max(...free) + 1} .*2Mi`));
      expect(await host.sh('virsh list --all --name')).not.toMatch(/numa-(vfs|pages)/);
    });

    step('the VFs and pages are free again once the machines are deleted', async () => {
      await remove('numa');
      for (const { address, driver } of kernel.vfs) {
        const state = await kernel.vfState(address);
        expect(state).toMatchObject({ driver, vlan: undefined, trust: false });
        expect(JSON.stringify(placed)).not.toContain(state.mac);
      }
      for (const { id, hugepages } of kernel.cells) {
        expect(await kernel.freePages(id, 2048)).toBe(hugepages['2Mi']);
        expect(await kernel.freePages(id, 1024 * 1024)).toBe(hugepages['1Gi']);
      }
    });
  });

  step('a machine with more than 255 vCPUs starts', async () => {
    const set = smallSet({ vcpus: 256, selfTest: 'none', power: 'on' });
    await apply(fleet('wide', { cpuOvercommit: 1000, machineSets: [set] }));
    expect((await kernel.qemuOf('wide-node-0')).vcpus).toHaveLength(256);
    await remove('wide');
  });

  step(
    "doctor finds that libvirt's zone shuts guests out, and a network's own lets them in",
    async () => {
      const networks = [
        { name: 'stock', subnet: '192.168.144.0/24' },
        { name: 'open', subnet: '192.168.145.0/24', zone: 'trusted' },
      ];
      const interfaces = networks.map(({ name }) => ({ name, network: name }));
      await host.sh('systemctl start firewalld; systemctl restart libvirtd');
      try {
        await apply(
          fleet('zones', { networks, machineSets: [smallSet({ interfaces, selfTest: 'none' })] }),
        );
        const findings = await softmetal('doctor');
        expect(findings).toMatch(/^warning +firewall +guests on network stock .* on TCP 8443/m);
        expect(findings).toMatch(/^ok +firewall +guests on network open /m);
      } finally {
        await remove('zones');
        await host.sh('systemctl stop firewalld; systemctl restart libvirtd');
      }
    },
  );

  describe('with AppArmor enforcing', () => {
    const ignition = '{"ignition":{"version":"3.4.0"}}';
    const userData = '#cloud-config\nhostname: seeded';
    const VARIABLE = '/sys/firmware/efi/efivars/Test-12345678-1234-1234-1234-123456789abc';
    const mountVariables = 'mount -t efivarfs efivarfs /sys/firmware/efi/efivars';
    let machine, guest, redfish;

    step('a UEFI machine starts, confined and as libvirt-qemu', async () => {
      await host.sh(`
        cd ${FILES}
        for name in download volume cd stick; do printf $name >$name.raw; truncate -s 2M $name.raw; done
        qemu-img convert -O qcow2 download.raw download.qcow2
        install -D volume.raw ${FILES}/pool/volume.raw
        virsh pool-create-as softmetal-test dir --target ${FILES}/pool`);
      const [sha256] = (await host.sh(`sha256sum ${FILES}/download.qcow2`)).split(' ');
      const disks = [
        { image: { url: `http://127.0.0.1:${FILES_PORT}/download.qcow2`, sha256 } },
        { image: { volume: 'volume.raw' } },
      ];
      const set = {
        firmware: 'uefi',
        power: 'off',
        memory: '512Mi',
        tpm: true,
        disks,
        ignition,
        cloudInit: userData,
      };
      await apply(fleet('confined', { networks: [pxe], machineSets: [linuxSet(set)] }));
      machine = (await machines()).node;
      redfish = await redfishOf(machine);
      // OVMF's own PXE client runs no iPXE script, so the BMC boots iPXE first.
      await host.write(`${FILES}/ipxe.efi`, readFileSync('/usr/lib/ipxe/ipxe.efi'));
      const Boot = {
        BootSourceOverrideTarget: 'UefiHttp',
        HttpBootUri: `http://127.0.0.1:${FILES_PORT}/ipxe.efi`,
      };
      await redfish('PATCH', '', { Boot });
      await redfish('POST', '/Actions/ComputerSystem.Reset', { ResetType: 'On' });
      expect(await kernel.qemuOf(machine.name)).toMatchObject({
        user: 'libvirt-qemu',
        profile: `libvirt-${machine.uuid} (enforce)`,
      });
      guest = await guestOf(host, machine);
    });

    const startOf = (device) => guest(`head -c 16 ${device} | tr -d '\\0'`);

    step('the guest reads the downloaded image and the base volume', async () => {
      const disks = await guest(
        `for disk in /dev/vd?; do head -c 16 $disk | tr -d '\\0'; echo; done`,
      );
      expect(disks.split('\n')).toEqual(expect.arrayContaining(['download', 'volume']));
    });

    step('the guest reads its Ignition config and its cloud-init data', async () => {
      const config = '/sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw';
      expect(await guest(`cat ${config}`)).toBe(ignition);
      const mountSeed = 'for disk in /dev/vd?; do mount -r -t iso9660 $disk /mnt 2>/dev/null; done';
      expect(await guest(`${mountSeed}; cat /mnt/user-data`)).toBe(userData);
    });

    step('the running guest reads the media that are inserted', async () => {
      for (const [slot, name, device] of [
        ['Cd', 'cd', '/dev/sr0'],
        ['Usb', 'stick', '/dev/sda'],
      ]) {
        const Image = `http://127.0.0.1:${FILES_PORT}/${name}.raw`;
        await redfish('POST', `/VirtualMedia/${slot}/Actions/VirtualMedia.InsertMedia`, { Image });
        await eventually(async () => expect(await startOf(device)).toBe(name), BRIEF);
      }
    });

    step('the serial console reaches the guest, and is logged', async () => {
      const answer = await host.attempt(`
        (while echo 'echo $((6 * 7))nd'; do sleep 2; done) |
          timeout 300 softmetal console ${machine.name} | grep --max-count=1 42nd`);
      expect(answer.stdout).toContain('42nd');
      expect(await host.sh(`cat /var/log/libvirt/${machine.name}-serial.log`)).toContain('42nd');
    });

    step('UEFI variables and media last over a power cycle', async () => {
      await guest(`${mountVariables}; printf '\\7\\0\\0\\0kept' >${VARIABLE}`);
      await redfish('POST', '/Actions/ComputerSystem.Reset', { ResetType: 'PowerCycle' });
      guest = await guestOf(host, machine);
      expect(await guest(`${mountVariables}; tail -c 4 ${VARIABLE}`)).toBe('kept');
      expect(await startOf('/dev/sr0')).toBe('cd');
    });

    step('Secure Boot starts from variables in the folder of the gateway', async () => {
      await redfish('PATCH', '/SecureBoot', { SecureBootEnable: true });
      await redfish('POST', '/Actions/ComputerSystem.Reset', { ResetType: 'PowerCycle' });
      const { files } = await kernel.qemuOf(machine.name);
      expect(files).toContainEqual(expect.stringMatching(/softmetal-media\/.*secure-vars\.fd$/));
    });

    step('a purge leaves nothing of the machine, and AppArmor has denied it no file', async () => {
      await softmetal('down --purge');
      const left = await host.sh(`
        virsh list --all --name; virsh net-list --all --name; ip -brief link
        find /var/lib/libvirt /var/lib/softmetal || true`);
      expect(left).not.toMatch(new RegExp(`confined|${machine.uuid}|sm-|cluster.key`));
      expect(await host.sh(`head -c 6 ${FILES}/pool/volume.raw`)).toBe('volume');
      expect(await host.sh('journalctl --boot --dmesg --grep=DENIED || true')).not.toMatch(
        /name="\/(var|srv)\//,
      );
    });
  });
});

describe('under the systemd units', () => {
  const UNITS = 'softmetal-scheduler softmetal-host-agent softmetal-bmc-gateway';
  const NATS_URL = 'nats://127.0.0.1:4333';
  /** A cable from a NIC of the host to a namespace, in which VLAN 200 has an address. */
  const CABLE = `
    ip netns add softmetal-test
    ip link add name uplink0 type veth peer name switch netns softmetal-test
    ip -n softmetal-test link add link switch name vlan200 type vlan id 200
    ip -n softmetal-test address add 10.200.0.1/24 dev vlan200
    ip -n softmetal-test link set switch up
    ip -n softmetal-test link set vlan200 up
    ip link add name uplink1 type veth peer name spare netns softmetal-test
    ip address add fd00:5::2/64 dev uplink1 nodad`;
  const service = (command, more = '') =>
    `[Service]\nExecStart=${command}\n${more}\n[Install]\nWantedBy=multi-user.target\n`;
  let placed;

  async function pingsOverVlan() {
    const guest = await guestOf(host, placed.on);
    await guest('ip link set eth1 up; ip address add 10.200.0.2/24 dev eth1');
    await eventually(
      async () => expect(await guest('ping -c 1 -W 4 10.200.0.1')).toContain(' 0% packet loss'),
      BRIEF,
    );
  }

  step('the units run a fleet, with their hardening', async () => {
    await host.write('/etc/softmetal-test/cable', CABLE);
    const units = {
      cable: service(
        'sh -e /etc/softmetal-test/cable',
        'Type=oneshot\n[Unit]\nBefore=network-online.target',
      ),
      nats: service(
        'nats-server --jetstream --addr 127.0.0.1 --port 4333 --store_dir /etc/softmetal-test',
      ),
      files: service(`busybox httpd -f -p ${FILES_PORT} -h ${FILES}`),
    };
    await host.sh('systemctl stop softmetal-test-files');
    for (const [name, unit] of Object.entries(units)) {
      await host.write(`/etc/systemd/system/softmetal-test-${name}.service`, unit);
    }
    await host.sh(`
      mkdir -p /opt/softmetal /etc/softmetal
      tar -xzf /tmp/softmetal.tgz --strip-components=1 --no-same-owner -C /opt/softmetal
      head -c 32 /dev/urandom | base64 | install -m 600 /dev/stdin /etc/softmetal/cluster.key
      echo SOFTMETAL_NATS_URL=${NATS_URL} | install -m 600 /dev/stdin /etc/softmetal/softmetal.env
      cp /opt/softmetal/deploy/systemd/*.service /etc/systemd/system/
      systemctl enable --now softmetal-test-{cable,nats,files}
      systemctl enable --now ${UNITS}`);
    settings = `SOFTMETAL_NATS_URL=${NATS_URL} SOFTMETAL_CLUSTER_KEY_FILE=/etc/softmetal/cluster.key`;
    await eventually(
      async () => expect(await list('hosts')).toMatchObject([{ phase: 'Ready' }]),
      SLOW,
    );

    const idle = (name, power) => linuxSet({ name, power, boot: ['disk'], memory: '64Mi' });
    await apply(
      fleet('units', {
        networks: [
          pxe,
          { name: 'tagged', mode: 'bridge', uplink: 'uplink0', vlan: 200 },
          { name: 'routed', mode: 'routed', uplink: 'uplink1', subnet: '192.168.143.0/24' },
        ],
        machineSets: [
          linuxSet({
            name: 'on',
            cloudInit: '#',
            interfaces: [eth0, { name: 'eth1', network: 'tagged' }],
          }),
          { ...idle('off', 'off'), interfaces: [{ name: 'eth0', network: 'routed' }] },
          idle('always-on', 'off'),
          idle('always-off', 'on'),
        ],
      }),
    );
    placed = await machines();
    const capabilities = await host.sh(`for unit in ${UNITS}; do
      awk '/^(CapEff|NoNewPrivs)/ { printf "%s ", $2 }' /proc/$(systemctl show -P MainPID $unit)/status
    done`);
    // The agent has KILL, NET_BIND_SERVICE, NET_ADMIN and NET_RAW, and the gateway NET_BIND_SERVICE.
    expect(capabilities).toBe('0000000000000000 1 0000000000003420 1 0000000000000400 1 ');
  });

  step('with vlan and uplink, the frames of a guest leave the NIC tagged', pingsOverVlan);

  step('an IPv6 address moves from an uplink to its bridge', async () => {
    const links = await host.json('ip -json address show to fd00:5::2');
    expect(links.flatMap(({ ifname }) => ifname ?? [])).toEqual([expect.stringMatching(/^sm-/)]);
  });

  step(
    'after a reboot, all returns unaided and each machine follows its power policy',
    async () => {
      const bmcs = {};
      for (const [set, machine] of Object.entries(placed)) bmcs[set] = await redfishOf(machine);
      await bmcs['always-on']('PATCH', '', { PowerRestorePolicy: 'AlwaysOn' });
      await bmcs['always-off']('PATCH', '', { PowerRestorePolicy: 'AlwaysOff' });
      const Image = `http://127.0.0.1:${FILES_PORT}/cd.raw`;
      await bmcs.on('POST', '/VirtualMedia/Cd/Actions/VirtualMedia.InsertMedia', { Image });

      // These guests ignore the power button, and libvirt would wait five minutes for them.
      await host.sh('echo SHUTDOWN_TIMEOUT=5 >>/etc/default/libvirt-guests');
      await host.reboot();
      const expected = { on: 'On', off: 'Off', 'always-on': 'On', 'always-off': 'Off' };
      await eventually(async () => {
        for (const [set, PowerState] of Object.entries(expected)) {
          expect(await bmcs[set]('GET')).toMatchObject({ PowerState });
        }
        for (const { set, phase, power } of await list('machines')) {
          expect({ set, phase, power }).toEqual({ set, phase: 'Ready', power: expected[set] });
        }
      }, SLOW);
      await pingsOverVlan();
      const guest = await guestOf(host, placed.on);
      expect(await guest('head -c 2 /dev/sr0')).toBe('cd');
      expect(await host.sh('virsh pool-list --name')).toMatch(/^softmetal-[0-9a-f]{8} *$/m);
    },
  );

  step('deleting the fleet gives the NICs back', async () => {
    await remove('units');
    const links = await host.json('ip -json address');
    expect(links.map(({ ifname }) => ifname).join()).not.toMatch(/sm-|\.200/);
    expect(JSON.stringify(links.find(({ ifname }) => ifname === 'uplink1'))).toContain('fd00:5::2');
  });
});
