import fc from 'fast-check';
import {
  formatIp,
  formatMac,
  ipOf,
  parseIp,
  parseMac,
  subnetContains,
  subnetOf,
  subnetsOverlap,
} from './addresses';

test('addresses parse back from their text', () => {
  const bits = (count) => fc.bigInt(0n, 2n ** count - 1n);
  const property = fc.property(bits(32n), bits(128n), bits(48n), (v4, v6, mac) => {
    expect(parseIp(formatIp({ family: 4, value: v4 }))?.value).toBe(v4);
    expect(parseIp(formatIp({ family: 6, value: v6 }))?.value).toBe(v6);
    expect(parseMac(formatMac(mac))).toBe(mac);
  });
  fc.assert(property, { seed: 1 });
});

test.each(['10.1', '010.0.0.1', '0x0a.0.0.1', '10.0.0.256', 'fe80::1%eth0', ''])(
  '%j is no address',
  (text) => expect(parseIp(text)).toBeUndefined(),
);

test.each([
  ['10.0.0.255', true],
  ['10.0.1.0', false],
  ['::a00:1', false],
])('%s in 10.0.0.0/24: %p', (ip, expected) => {
  expect(subnetContains(subnetOf('10.0.0.0/24'), ipOf(ip))).toBe(expected);
});

test.each([
  ['10.0.0.0/8', true],
  ['10.0.1.0/24', false],
  ['::/0', false],
])('%s overlaps 10.0.0.0/24: %p', (other, expected) => {
  expect(subnetsOverlap(subnetOf('10.0.0.0/24'), subnetOf(other))).toBe(expected);
});
