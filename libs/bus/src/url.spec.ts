import { parseNatsUrl } from './url';

test.each([
  ['nats://a:4222', { servers: ['a:4222'] }],
  ['a:4222, b', { servers: ['a:4222', 'b'] }],
  ['nats://me:p%40ss@[::1]:4222', { servers: ['[::1]:4222'], user: 'me', pass: 'p@ss' }],
  ['tls://token@a', { servers: ['a'], token: 'token', tls: {} }],
])('%s', (url, options) => {
  expect(parseNatsUrl(url)).toEqual(options);
});

test.each(['', 'http://me:secret@a', 'nats://me:secret@'])(
  'refuses %j without quoting it',
  (url) => {
    expect(() => parseNatsUrl(url)).toThrow(
      /^--nats-url: expected nats:\/\/\[USER:PASSWORD@\]HOST\[:PORT\]$/,
    );
  },
);
