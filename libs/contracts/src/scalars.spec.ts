import { BmcPassword, BmcUsername, Shape } from './fleet';
import * as scalars from './scalars';

const schemas = {
  ...scalars,
  integer: scalars.integer(1, 10),
  decimal: scalars.decimal(1, 10),
  power: Shape.shape.power,
  BmcUsername,
  BmcPassword,
};

test.each([
  ['integer', '3', 3],
  ['integer', '3.0', 3],
  ['decimal', '1.5', 1.5],
  ['flag', 'Yes', true],
  ['power', false, 'off'],
  ['power', 'true', 'on'],
  ['text', 3, '3'],
  ['size', '20 GB', '20G'],
  ['size', '8KB', '8k'],
  ['cpuList', 0, '0'],
  ['cpuList', '3, 0-2, ^1', '0,2-3'],
  ['subnet', '192.168.2.0/20', '192.168.0.0/20'],
  ['ipAddress', 'FD00:0::01', 'fd00::1'],
  ['macAddress', '0A-00-00-00-00-FF', '0a:00:00:00:00:ff'],
  ['pciAddress', '0000:3B:02.0', '0000:3b:02.0'],
])('%s takes %j as %j, and keeps that', (name, input, canonical) => {
  expect(schemas[name].parse(input)).toBe(canonical);
  expect(schemas[name].parse(canonical)).toBe(canonical);
});

test.each([
  ['integer', ''],
  ['integer', '1.5'],
  ['flag', 'maybe'],
  ['text', 'a\nb'],
  ['size', '0Gi'],
  ['dnsLabel', 'a.b'],
  ['dnsName', 'Lab'],
  ['linkName', 'a-sixteen-letter'],
  ['absolutePath', 'pool'],
  ['subnet', '10.0.0.0'],
  ['BmcUsername', 'a:b'],
  ['BmcPassword', 'é'.repeat(11)],
])('%s refuses %j', (name, input) => expect(schemas[name].safeParse(input).success).toBe(false));
