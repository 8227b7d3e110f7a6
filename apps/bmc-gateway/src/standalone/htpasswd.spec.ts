import { compare, hashSync } from 'bcryptjs';
import { Htpasswd, parseHtpasswd } from './htpasswd';

const hash = hashSync('secret', 4);

test('takes comments, blank lines, CRLF and the $2y$ of htpasswd', () => {
  const apache = hash.replace('$2b$', '$2y$');
  expect([...parseHtpasswd(`# lab\r\n\r\na:${hash}\r\nb:${apache}`, 'f')]).toEqual([
    ['a', hash],
    ['b', apache],
  ]);
});

test.each([
  ['a:$apr1$x$y', 'f:1: the password of a is not a bcrypt hash'],
  ['\na:hunter2', 'f:2: the password of a is not a bcrypt hash'],
  ['hunter2', 'f:1: a line must be USER:HASH'],
  [`a:${hash}\na:${hash}`, 'f:2: a is listed twice'],
  ['# nobody', 'f: there is no user'],
])('refuses %j', (text, message) => {
  expect(() => parseHtpasswd(text, 'f')).toThrow(message);
  expect(() => parseHtpasswd(text, 'f')).not.toThrow('hunter2');
});

test('a right login costs one bcrypt check, and opens the door to no other', async () => {
  let checks = 0;
  const users = new Htpasswd(new Map([['a', hash]]), (...args) => (checks++, compare(...args)));
  const right = { username: 'a', password: 'secret' };
  const polls = await Promise.all([right, right, right].map((login) => users.admit(login)));
  expect([...polls, await users.admit(right)]).not.toContain(undefined);
  expect(checks).toBe(1);
  for (const login of [undefined, { ...right, password: 'x' }, { ...right, username: 'b' }]) {
    expect(await users.admit(login)).toBeUndefined();
  }
});
