/** The proxy variables. undici's own reader knows no subnets, and does not say which route it took. */
import ipaddr from 'ipaddr.js';

/** These never go through a proxy, which would connect to its own loopback. */
const LOOPBACK = ['localhost', '127.0.0.0/8', '::1'];

const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, '');

/** `entry` is `*`, a subnet, or an address or a domain with or without a port. */
function matches(entry: string, url: URL): boolean {
  const host = withoutBrackets(url.hostname).replace(/\.$/, '');
  if (entry === '*') return true;
  if (ipaddr.isValidCIDR(entry)) {
    const subnet = ipaddr.parseCIDR(entry);
    const address = ipaddr.isValid(host) ? ipaddr.parse(host) : undefined;
    return address?.kind() === subnet[0].kind() && address.match(subnet);
  }
  const [, name = entry, port] = /^([^:]+|\[.+\]):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) {
    return false;
  }
  const domain = withoutBrackets(name).replace(/^\*?\.|\.$/g, '');
  return host === domain || (!ipaddr.isValid(host) && host.endsWith(`.${domain}`));
}

/** The proxy through which `url` is to be fetched, if there is one. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const read = (name: string): string =>
    [env[name], env[name.toUpperCase()]].map((value) => value?.trim()).find(Boolean) ?? '';
  const variable = url.protocol === 'https:' && read('https_proxy') ? 'https_proxy' : 'http_proxy';
  const value = read(variable);
  const exceptions =
    read('no_proxy')
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!value || [...LOOPBACK, ...exceptions].some((entry) => matches(entry, url))) return undefined;

  const proxy = URL.parse(value.includes('://') ? value : `http://${value}`);
  if (proxy && ['http:', 'https:', 'socks5:', 'socks:'].includes(proxy.protocol)) return proxy;
  // The value may hold a password.
  throw new Error(`${variable.toUpperCase()} must be a URL such as http://proxy.example.com:3128`);
}
