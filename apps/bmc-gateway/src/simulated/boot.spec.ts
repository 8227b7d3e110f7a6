import { Readable } from 'node:stream';
import fc from 'fast-check';
import { rootDiskOf } from './ironic-agent/inventory';
import { runIpxe } from './ipxe';
import { findAgentArguments } from './simulated-files';

describe('an iPXE script', () => {
  const run = (script, others = {}) => {
    const files = { '/boot.ipxe': `#!ipxe\n${script}`, ...others };
    const macs = ['02:00:00:00:00:01', '02:00:00:00:00:02'];
    const fetch = async (url) => files[new URL(url).pathname];
    return runIpxe('http://server/boot.ipxe', {
      mac: macs[0],
      ip: '10.0.0.5',
      macs,
      isUefi: true,
      fetch,
    });
  };

  test.each([
    [
      'kernel --timeout 5 k a=${ip} ${platform}\ninitrd i\nboot',
      { name: 'k', arguments: 'a=10.0.0.5 efi' },
    ],
    ['goto b\n:a\nkernel one\nboot\n:b\nkernel two x\r\nboot', { name: 'two', arguments: 'x' }],
    ['iseq a b && goto no ||\nkernel k # note\nimgargs k y\nboot', { name: 'k', arguments: 'y' }],
    ['sanboot --no-describe || exit 0', 'exit'],
    ['chain missing\nkernel k\nboot', undefined],
    ['goto nowhere', undefined],
    [':again\ngoto again', undefined],
    ['chain boot.ipxe', undefined],
    ['set a xx\n:more\nset a ${a}${a}\ngoto more', undefined],
  ])('%j gives %j', async (script, result) => {
    expect(await run(script)).toEqual(result);
  });

  test('can try each NIC in turn', async () => {
    const script = [
      'set n:int32 -1',
      ':next',
      'inc n',
      'isset ${net${n}/mac} || exit',
      'chain by-mac/${net${n}/mac:hexhyp} || goto next',
    ].join('\n');
    const second = { '/by-mac/02-00-00-00-00-02': '#!ipxe\nkernel ../second\nboot' };
    expect(await run(script, second)).toEqual({ name: 'second', arguments: '' });
    expect(await run(script)).toBe('exit');
  });
});

test("the agent's arguments are found in an image, wherever its chunks end", async () => {
  const line = 'linux /vmlinuz ipa-api-url=http://ironic:6385 ipa-agent-token=secret --';
  const image = Buffer.concat([
    Buffer.alloc(9000, 0xff),
    Buffer.from(`menu\n${line}\n`),
    Buffer.alloc(99),
  ]);
  const property = fc.asyncProperty(fc.integer({ min: 8990, max: 9100 }), async (at) => {
    const chunks = Readable.from([image.subarray(0, at), image.subarray(at)]);
    expect(await findAgentArguments(chunks)).toBe(line);
  });
  await fc.assert(property, { seed: 17 });
  expect(await findAgentArguments(Readable.from([Buffer.alloc(4096)]))).toBeUndefined();
});

test.each([
  [undefined, 'sdc'],
  [{ name: '/dev/sda' }, 'sdb'],
  [{ name: 's== /dev/nvme0n1' }, 'vdd'],
  [{ serial: 's== S-vda' }, 'vda'],
  [{ size: '>= 30', rotational: true }, 'sdb'],
  [{ size: 3 }, undefined],
])('the root disk for the hints %j is %s', (hints, id) => {
  const disks = [
    ['vda', 'virtio', 2],
    ['sdb', 'scsi', 40],
    ['sdc', 'sata', 8],
    ['vdd', 'nvme', 50],
  ].map(([id, bus, size]) => ({
    id,
    bus,
    serial: `S-${id}`,
    bytes: size * 2 ** 30,
    isRotational: bus !== 'nvme',
  }));
  expect(rootDiskOf({ disks }, hints)?.id).toBe(id);
});
