import { after, errorsOf, FLEET } from '../manifests.fixture';

const inSet = (...lines) => after(FLEET, 'vcpus', ...lines);
const borrowed = (text, ...lines) => after(text, 'subnet', 'libvirtName: lan', ...lines);

test.each([
  [inSet('machineName: one'), /machineName: names one machine/],
  [inSet('disks: [{ bus: scsi }]'), /disks\[0\].size: is required without an image/],
  [
    inSet(`ignition: '{"ignition":{"version":"3"}}'`, 'ignitionVolume: a'),
    /cannot go with ignition/,
  ],
  [borrowed(inSet('selfTest: dhcp')), /selfTest: .*may be somebody else's/],
  [borrowed(FLEET, 'mode: routed', 'uplink: ens4'), /uplink: cannot go with libvirtName/],
  [borrowed(FLEET.replace('bmc:', 'bmc:\n    network: pxe')), /bmc.network: .*libvirtName/],
])('refusal %#', (text, message) => {
  expect(errorsOf(text)).toEqual([expect.stringMatching(message)]);
});
