import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { serve } from '../../test/server.fixture';
import { download, guardedLookup } from './download';
import { checkedUrl, isLinkLocal } from './image-url';

describe('the guard, which opens no socket', () => {
  test.each([
    ['169.254.7.7', true],
    ['fe80::7', true],
    ['febf::7%eth0', true],
    ['::ffff:169.254.7.7', true],
    ['::ffff:a9fe:707', true],
    ['::a9fe:707', true],
    ['64:ff9b::a9fe:707', true],
    ['2002:a9fe:707::1', true],
    ['169.255.0.1', false],
    ['127.0.0.1', false],
    ['::1', false],
    ['fec0::1', false],
    ['2001:db8::a9fe:707', false],
  ])('%s is link-local: %s', (address, linkLocal) => {
    expect(isLinkLocal(address)).toBe(linkLocal);
  });

  test.each([
    'file:///srv/one.iso',
    'ftp://me:s3cret@images.test/one.iso',
    'me:s3cret@images.test/one.iso',
    '/srv/one.iso',
    'http://169.254.7.7/',
    'http://0xa9fe0707/',
    'http://169.254.1799/',
    'https://me:s3cret@[fe80::7]/',
    'http://[::ffff:169.254.7.7]/',
  ])('%s is refused, and its password is not echoed', (url) => {
    const refusal = { kind: 'refused', message: expect.not.stringContaining('s3cret') };
    expect(() => checkedUrl(url)).toThrow(expect.objectContaining(refusal));
  });

  test("a redirect's target is checked in the same way", () => {
    const from = new URL('http://images.test/one.iso');
    expect(() => checkedUrl('//169.254.7.7/', from)).toThrow(/link-local/);
    expect(checkedUrl('two.iso', from).href).toBe('http://images.test/two.iso');
  });

  test('a name is refused if any of its addresses is link-local', async () => {
    const resolvingTo = (...addresses) =>
      promisify(
        guardedLookup((_name, _options, done) =>
          done(
            null,
            addresses.map((address) => ({ address })),
          ),
        ),
      )('images.test', {});
    expect(await resolvingTo('192.0.2.1')).toBe('192.0.2.1');
    await expect(resolvingTo('192.0.2.1', 'fe80::7')).rejects.toMatchObject({ kind: 'refused' });
  });
});

describe('against servers', () => {
  let near, far;
  const redirect = (to) => (_request, response) =>
    response.writeHead(302, { location: to() }).end();
  const fetched = async (url, login = {}) => {
    const source = { url, verifyCertificate: true, certificates: [], ...login };
    return String(
      await buffer(download(source, { maxBytes: 10, signal: new AbortController().signal })),
    );
  };

  beforeAll(async () => {
    far = await serve({ '/image': 'far' });
    near = await serve({
      '/image': 'near',
      '/moved': redirect(() => '/image'),
      '/away': redirect(() => `${far.url}/image`),
      '/loop': redirect(() => '/loop'),
      '/other-scheme': redirect(() => far.url.replace('http', 'ftp')),
      '/private': (_request, response) => response.writeHead(401).end(),
      '/empty': (_request, response) => response.end(),
      '/endless': (_request, response) => response.write('more than ten bytes'),
    });
  });
  afterAll(() => [near, far].forEach((server) => server.close()));

  test('credentials follow a redirect only within their origin', async () => {
    const login = { username: 'me', password: 's3cret' };
    expect(await fetched(`${near.url}/moved`, login)).toBe('near');
    expect(near.requests.at(-1).authorization).toBe(`Basic ${btoa('me:s3cret')}`);
    expect(await fetched(`${near.url}/away`, login)).toBe('far');
    expect(far.requests).toEqual([{ url: '/image', authorization: undefined }]);
  });

  test('a name that passes the guard is connected to', async () => {
    expect(await fetched(`${near.url.replace('127.0.0.1', 'localhost')}/image`)).toBe('near');
  });

  test.each([
    ['/loop', 'unreachable'],
    ['/other-scheme', 'refused'],
    ['/private', 'unauthorized'],
    ['/empty', 'unreachable'],
    ['/endless', 'too-large'],
  ])('%s: %s', async (path, kind) => {
    await expect(fetched(near.url + path)).rejects.toMatchObject({ kind });
  });
});
