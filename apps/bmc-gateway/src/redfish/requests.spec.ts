import { MACHINE } from '../../test/bmc.fixture';
import { NO_OVERRIDE } from '../bmc';
import { parseReset, parseSystemPatch } from './requests';
import { system } from './resources';

const refusal = (id) => expect.objectContaining({ id });

test.each([
  [{ BootSourceOverrideTarget: 'Pxe', HttpBootUri: null }, { device: 'network' }],
  [{ BootSourceOverrideEnabled: 'Once' }, { lasts: 'once' }],
  [system(MACHINE, 'On', NO_OVERRIDE).Boot, NO_OVERRIDE],
])('takes the Boot object %j', (Boot, change) => {
  expect(parseSystemPatch({ Boot }, MACHINE)).toEqual(change);
});

test.each([
  [[], 'UnrecognizedRequestBody'],
  [{}, 'NoOperation'],
  [{ Boot: 'Pxe' }, 'PropertyValueTypeError'],
  [{ PowerState: 'On' }, 'PropertyNotWritable'],
  [{ Boot: { Target: 'Pxe' } }, 'PropertyUnknown'],
  [{ Boot: { BootSourceOverrideTarget: 'Hdd' } }, 'PropertyValueNotInList'],
  [{ Boot: { BootSourceOverrideMode: 'UEFI' } }, 'PropertyValueNotInList'],
])('a diskless BIOS machine refuses %j with %s', (body, id) => {
  const diskless = { ...MACHINE, bootDevices: ['network'] };
  expect(() => parseSystemPatch(body, diskless)).toThrow(refusal(id));
});

test.each([
  [undefined, 'ActionParameterMissing'],
  [{ ResetType: 'constructor' }, 'ActionParameterValueNotInList'],
  [{ ResetType: 'On', Delay: 1 }, 'ActionParameterUnknown'],
])('refuses the reset %j with %s', (body, id) => {
  expect(() => parseReset(body)).toThrow(refusal(id));
});
