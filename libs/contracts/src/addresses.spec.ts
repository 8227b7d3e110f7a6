import fc from 'fast-check';
import ipaddr from 'ipaddr.js';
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

test('IPv4 is read and written as ipaddr.js does it', () => {
  const part = fc.oneof(
    { arbitrary: fc.nat(270), weight: 9 },
    fc.constantFrom('', '00', '01', ' 1'),
  );
  const property = fc.property(fc.array(part, { minLength: 3, maxLength: 5 }), (parts) => {
    const text = parts.join('.');
    const ip = parseIp(text);
    expect(ip && formatIp(ip)).toBe(ipaddr.IPv4.isValidFourPartDecimal(text) ? text : undefined);
  });
  fc.assert(property, { seed: 1, numRuns: 2000, unbiased: true });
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
