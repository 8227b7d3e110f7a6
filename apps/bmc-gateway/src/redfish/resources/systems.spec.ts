import { bmcInMemory, MACHINE } from '../../../test/bmc.fixture';
import { patchSystem, system } from './systems';

test.each([
  [[], 'UnrecognizedRequestBody'],
  [null, 'UnrecognizedRequestBody'],
  [{}, 'NoOperation'],
  [{ Boot: {}, '@odata.etag': 'x' }, 'NoOperation'],
  [{ Boot: 'Pxe' }, 'PropertyValueTypeError'],
  [{ PowerState: 'On' }, 'PropertyNotWritable'],
  [{ constructor: 1 }, 'PropertyUnknown'],
  [{ Boot: { Target: 'Pxe' } }, 'PropertyUnknown'],
  [{ Boot: { BootSourceOverrideTarget: 'Hdd' } }, 'PropertyValueNotInList'],
  [{ Boot: { BootSourceOverrideEnabled: 'Once' }, IndicatorLED: 'Red' }, 'PropertyValueNotInList'],
  [{ IndicatorLED: 'Lit', LocationIndicatorActive: false }, 'PropertyValueError'],
  [{ Boot: { HttpBootUri: 'text' }, PowerRestorePolicy: 'AlwaysOn' }, 'GeneralError'],
])('a diskless machine refuses %j with %s, and stays as it was', async (body, id) => {
  const { bmc } = bmcInMemory({ machine: { ...MACHINE, bootDevices: ['network', 'http'] } });
  const before = system(bmc, 'Off');
  await expect(patchSystem(bmc, body, before)).rejects.toMatchObject({ id });
  expect(system(bmc, 'Off')).toEqual(before);
});
