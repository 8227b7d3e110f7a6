import { InvalidLibvirtUriError, socketsOf } from './uri';

test.each([
  ['qemu:///system', ['/run/libvirt/virtqemud-sock', '/run/libvirt/libvirt-sock']],
  ['qemu+unix:///system?socket=/tmp/a%20b/c+d', ['/tmp/a b/c+d']],
])('%s means %j', (uri, sockets) => {
  expect(socketsOf(uri)).toEqual(sockets);
});

test.each([
  '',
  'qemu:///session',
  'qemu+ssh://hv1/system',
  'qemu+unix:///system?socket=',
  'qemu+unix:///system?socket=/%',
  'qemu+unix:///system?socket=/a&mode=direct',
])('%j is refused', (uri) => {
  expect(() => socketsOf(uri)).toThrow(InvalidLibvirtUriError);
});
