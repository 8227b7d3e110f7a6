import { bootOrderOf, withFirstBootDevice } from './boot-order';

const boot = (order) => (order ? `<boot order='${order}'/>` : '');
const disk = (name, order, device = 'disk') =>
  `<disk device='${device}'><target dev='${name}'/>${boot(order)}</disk>`;
const nic = (name, order) => `<interface><mac address='${name}'/>${boot(order)}</interface>`;

test.each([
  [null, [disk('vda', 1), nic('a', 2)], ['vda', 'a']],
  ['network', [disk('vda', 1), nic('a', 3), nic('b', 2)], ['b', 'vda', 'a']],
  ['network', [disk('vda', 1), nic('a'), nic('b')], ['a', 'vda']],
  ['disk', [disk('sda', 0, 'cdrom'), disk('vda'), nic('a', 1)], ['vda', 'a']],
  ['disk', [disk('vda'), nic('a')], ['vda']],
])('puts %s first (%#)', (first, devices, order) => {
  const xml = `<domain><os><boot dev='hd'/></os><devices>${devices.join('')}</devices></domain>`;
  const laidOver = withFirstBootDevice(xml, first);
  expect(bootOrderOf(laidOver)).toEqual(order);
  expect(bootOrderOf(xml, first)).toEqual(order);
  expect(laidOver.includes('<boot dev')).toBe(first === null);
});
