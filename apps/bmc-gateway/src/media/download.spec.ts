import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import { scratchDir, startHttpProxy } from '@softmetal/rig';
import { ownCertificate } from '../../test/certificate.fixture';
import { serve } from '../../test/server.fixture';
import { download, guardedLookup, versionOf } from './download';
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

const redirect = (to) => (_request, response) => response.writeHead(302, { location: to() }).end();

const chunksOf = (url, source = {}, options = {}) =>
  download(
    { url, verifyCertificate: true, certificates: [], ...source },
    { maxBytes: 10, signal: new AbortController().signal, ...options },
  );
const fetched = async (...args) => String(await buffer(chunksOf(...args)));

describe('against servers', () => {
  let near, far;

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

  test.each([
    ['its length', `Content-Length: ${2 ** 22}\r\n`],
    ['no length', ''],
  ])('a slow reader gets all from an HTTP/1.0 server that gives %s', async (_, header) => {
    const reply = `HTTP/1.0 200 OK\r\n${header}\r\n${'x'.repeat(2 ** 22)}`;
    const server = createServer((socket) => socket.once('data', () => socket.end(reply))).unref();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${server.address().port}`;
    let bytes = 0;
    for await (const chunk of chunksOf(url, {}, { maxBytes: Infinity })) {
      bytes += chunk.length;
      for (let turns = 0; turns < 20; turns++) await nextTurn();
    }
    server.close();
    expect(bytes).toBe(2 ** 22);
  });

  test('a download can be cancelled while TLS is still shaking hands', async () => {
    const stop = new AbortController();
    const server = createServer((socket) => stop.abort(new Error('ejected')) ?? socket.resume());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `https://127.0.0.1:${server.address().port}`;
    await expect(fetched(url, {}, { signal: stop.signal })).rejects.toThrow('ejected');
    server.close();
  }, 10_000);
});

describe('through a proxy, which takes every host for loopback', () => {
  const ADDRESSES = {
    'images.test': '192.0.2.1',
    'direct.test': '127.0.0.1',
    'local.test': '169.254.7.7',
  };
  const resolve = (name, _options, done) =>
    ADDRESSES[name] ? done(null, [{ address: ADDRESSES[name], family: 4 }]) : done(new Error());
  const proxied = (url, source = {}) => fetched(url, source, { resolve });
  const at = (name, { url }) => url.replace('127.0.0.1', name);
  let dir, proxy, plain, secure, certificates;

  beforeAll(async () => {
    dir = scratchDir();
    const { cert, key } = await ownCertificate(dir, 'own', 'DNS:outside.test');
    certificates = [readFileSync(cert, 'utf8')];
    secure = await serve({ '/image': 'secure' }, { cert: certificates[0], key: readFileSync(key) });
    plain = await serve({
      '/image': 'plain',
      '/to-address': redirect(() => at(ADDRESSES['local.test'], plain)),
      '/to-name': redirect(() => at('local.test', plain)),
    });
    proxy = await startHttpProxy();
  });
  beforeEach(() => {
    proxy.requests.length = 0;
    const { url } = proxy;
    Object.assign(process.env, { http_proxy: url, https_proxy: url, no_proxy: 'direct.test' });
  });
  afterAll(() => {
    proxy.stop();
    [plain, secure].forEach((server) => server.close());
    rmSync(dir, { recursive: true });
  });

  test('HTTP is relayed with its login, and a host in NO_PROXY is reached directly', async () => {
    const url = `${at('images.test', plain)}/image`;
    expect(await proxied(url, { username: 'ann', password: 'pw' })).toBe('plain');
    expect(plain.requests.at(-1).authorization).toBe(`Basic ${btoa('ann:pw')}`);
    expect(await proxied(`${at('direct.test', plain)}/image`)).toBe('plain');
    expect(proxy.requests).toEqual([`GET ${url}`]);
  });

  test("HTTPS is tunnelled, and the server's certificate is checked", async () => {
    const url = new URL(`${at('outside.test', secure)}/image`);
    expect(await proxied(url.href, { certificates })).toBe('secure');
    expect(proxy.requests).toEqual([`CONNECT ${url.host}`]);
    await expect(proxied(url.href)).rejects.toThrow('self-signed');
    const misnamed = `${at('images.test', secure)}/image`;
    await expect(proxied(misnamed, { certificates })).rejects.toThrow('proxy');
    expect(await proxied(misnamed, { verifyCertificate: false })).toBe('secure');
  });

  test.each([
    ['a link-local name', () => at('local.test', plain), {}, 0],
    ['a link-local name, over HTTPS', () => at('local.test', secure), {}, 0],
    ['a redirect to such an address', () => `${at('images.test', plain)}/to-address`, {}, 1],
    ['a redirect to such a name', () => `${at('images.test', plain)}/to-name`, {}, 1],
    ['a name that only the proxy knows', () => at('outside.test', plain), {}, 0],
    [
      'the same, over unverified HTTPS',
      () => at('outside.test', secure),
      { verifyCertificate: false },
      0,
    ],
  ])('%s is refused before the proxy hears of it', async (_, url, source, requests) => {
    await expect(proxied(url(), source)).rejects.toMatchObject({ kind: 'refused' });
    expect(proxy.requests).toHaveLength(requests);
  });

  test.each(['http', 'https'])(
    "a proxy's refusal of %s names it, without its password",
    async (scheme) => {
      process.env[`${scheme}_proxy`] = proxy.url.replace('s3cret', 'wr0ng');
      await expect(proxied(`${scheme}://images.test/`)).rejects.toThrow(
        /^(?!.*wr0ng).*407.*through the proxy 127\.0\.0\.1:/,
      );
    },
  );
});

test.each([
  [{ etag: '"a"' }, true],
  [{ etag: 'W/"a"' }, false],
  [{}, false],
  [{ etag: '"a"', 'cache-control': 'no-store' }, false],
  [{ date: new Date(2000).toUTCString(), 'last-modified': new Date(0).toUTCString() }, true],
  [
    { date: new Date(1000).toUTCString(), 'last-modified': new Date(0).toUTCString(), etag: '"a"' },
    false,
  ],
  [{ 'last-modified': new Date(0).toUTCString() }, false],
])('the headers %j name a version: %s', (headers, named) => {
  const source = { url: 'http://images.test/a.iso', verifyCertificate: true, certificates: [] };
  expect(versionOf(source, { url: new URL(source.url), headers }) !== undefined).toBe(named);
});
