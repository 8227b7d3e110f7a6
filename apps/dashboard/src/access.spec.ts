import 'reflect-metadata';
import { textFor } from './access';

const labels = { ignition: 'v3', credentials: 'shared', url: 'why?not' };
const spec = {
  hostSelector: { matchLabels: { ...labels } },
  bmc: { credentials: { sealedPassword: 'sealed' } },
  machineSets: [
    {
      labels,
      ignition: '{}',
      cloudInit: { userData: 'password: a' },
      disks: [{ image: { url: 'https://me:secret@images.example/a.qcow2?token=b' } }],
    },
  ],
};
const seenBy = (caller) => JSON.parse(textFor(caller, spec));

test('the read-only token sees every label, and no field that can hold a secret', () => {
  expect(seenBy({ readOnly: true })).toEqual({
    hostSelector: spec.hostSelector,
    bmc: {},
    machineSets: [{ labels, disks: [{ image: { url: 'https://images.example/a.qcow2' } }] }],
  });
});

test('the full token sees everything', () => {
  expect(seenBy({ readOnly: false })).toEqual(spec);
});
