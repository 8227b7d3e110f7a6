import { X509Certificate } from 'node:crypto';
import fc from 'fast-check';
import { HostKey } from './host-key';
import { authorityCertificate, ClusterKey, issueServerCertificate, sealToHost } from './index';

const key = new ClusterKey('a'.repeat(44));
const otherKey = new ClusterKey('b'.repeat(44));
const uuid = '7d1f6f0e-8f0b-4a5e-9d57-3f6f1c1d2e3a';

test('a sealed text opens with its key alone, and seals to the same bytes again', () => {
  const property = fc.property(fc.string({ unit: 'grapheme' }), (text) => {
    const sealed = key.seal(text);
    expect(key.unseal(sealed)).toBe(text);
    expect(key.seal(text)).toBe(sealed);
    expect(() => otherKey.unseal(sealed)).toThrow(/another cluster key/);
  });
  fc.assert(property, { seed: 1 });
});

test('what users have stored keeps its meaning', () => {
  expect([key.id, key.loginFor(uuid, { username: 'admin' }), key.seal('secret')])
    .toMatchInlineSnapshot(`
   [
     "741acd44e9b7b721",
     {
       "password": "k33nybt37a4cpkqv",
       "username": "admin",
     },
     "v1.0h-OtWTyEHyq7U21pAM10zDKwCVx-miXVywfrf3rqzItTA",
   ]
  `);
});

test('a derived password depends on both the machine and the key', () => {
  const passwordOf = (from, machine) => from.loginFor(machine, { username: 'admin' }).password;
  const all = [
    passwordOf(key, uuid),
    passwordOf(otherKey, uuid),
    passwordOf(key, uuid.replace('7', '8')),
  ];
  expect(new Set(all).size).toBe(3);
});

test('a certificate verifies against any copy of its CA, and no other', async () => {
  const server = new X509Certificate(
    (await issueServerCertificate(key, ['192.0.2.1', 'hv1'])).cert,
  );
  const caOf = async (from) => new X509Certificate(await authorityCertificate(from));
  expect(server.verify((await caOf(key)).publicKey)).toBe(true);
  expect(server.checkIssued(await caOf(key))).toBe(true);
  expect(server.verify((await caOf(otherKey)).publicKey)).toBe(false);
  expect([server.checkIP('192.0.2.1'), server.checkHost('hv1')]).toEqual(['192.0.2.1', 'hv1']);
});

test("the CA's certificate is the same whenever it is made", async () => {
  const [one, two] = [1, 2].map(() => new ClusterKey('a'.repeat(44), 'c'.repeat(44)));
  const text = await authorityCertificate(one);
  expect(await authorityCertificate(two)).toBe(text);
  expect(new X509Certificate(text).verify(new X509Certificate(text).publicKey)).toBe(true);
});

test('a rotated key opens and derives what the old one did, and the old one nothing new', () => {
  const rotated = new ClusterKey('a'.repeat(44), 'c'.repeat(44));
  const admin = { username: 'admin' };
  expect([rotated.id, rotated.loginFor(uuid, admin)]).toEqual([key.id, key.loginFor(uuid, admin)]);
  expect(rotated.unseal(key.seal('old'))).toBe('old');
  expect(key.open(rotated.reseal(key.seal('old')))).toBeUndefined();
  expect(() => key.loginFor(uuid, { ...admin, keyVersion: 2 })).toThrow('this copy ends at 1');
});

test('what is sealed to a host opens with its key alone', () => {
  const [own, other] = [new HostKey('own'), new HostKey('other')];
  const message = sealToHost(own.publicKey, 'secret');
  expect([own.receive(message), other.receive(message)]).toEqual(['secret', undefined]);
});
