import { existsSync, statSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { resolve } from 'node:path';
import { InvalidArgumentError, Option } from 'commander';
import type * as z from 'zod';
import { millisecondsOf, scalars } from '@softmetal/contracts';
import { defaultStateDir } from '@softmetal/state-folder';

/** An option that can also be set by its SOFTMETAL_* variable. */
export function flag(syntax: string, description: string): Option {
  const option = new Option(syntax, description);
  return option.env(`SOFTMETAL_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

/** Checks an option's value with one of the schemas that check users' files. */
export function parsedBy<T>(schema: z.ZodType<T>): (value: unknown) => T {
  return (value) => {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    throw new InvalidArgumentError(result.error.issues.map(({ message }) => message).join('; '));
  };
}

function folder(path: string): string {
  const isFile = existsSync(path) && !statSync(path).isDirectory();
  if (isFile) throw new InvalidArgumentError('It is a file, and must be a folder.');
  return resolve(path);
}

function listenAddress(value: string): string {
  if (!isIP(value)) throw new InvalidArgumentError('Give an IP address, such as 0.0.0.0.');
  return value;
}

export function hostOrAddress(value: string): string {
  return isIP(value) ? value : parsedBy(scalars.dnsName)(value);
}

export function parseLabels(list: string): Record<string, string> {
  const pairs = list.split(',').filter(Boolean);
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value] = /^\s*([^=\s]+)=(\S*)\s*$/.exec(pair) ?? [];
      if (key === undefined || value === undefined) {
        throw new InvalidArgumentError('Give KEY=VALUE pairs, separated by commas.');
      }
      return [key, value];
    }),
  );
}

export function parseDuration(text: string): number {
  const ms = millisecondsOf(text);
  if (Number.isNaN(ms)) throw new InvalidArgumentError('Give a time such as 90s, 10m or 1h30m.');
  return ms;
}

export function parsePortRange(text: string): { first: number; last: number } {
  const [first = 0, last = 0, ...more] = text.split('-').map(parsedBy(scalars.port));
  if (first <= last && more.length === 0) return { first, last };
  throw new InvalidArgumentError('Give a range of ports, such as 10000-32767.');
}

const MAX_SIMULATED_HOSTS = 10_000;

/** Flags that mean the same to `up` and to each service that takes them. */
export const flags = {
  stateDir: () =>
    flag('--state-dir <dir>', 'where softmetal keeps its files')
      .argParser(folder)
      .default(defaultStateDir(), '/var/lib/softmetal for root, else ~/.local/state/softmetal'),
  natsUrl: () =>
    flag('--nats-url <url>', "NATS servers, separated by commas (default: the state folder's)"),
  clusterKeyFile: () =>
    flag('--cluster-key-file <file>', 'the cluster key (default: cluster.key in the state folder)'),
  formerKeyFile: () =>
    flag(
      '--cluster-key-file <file>',
      'the cluster key, which a host needs only to upgrade from the first release (default: cluster.key in the state folder)',
    ),
  libvirtUri: () =>
    flag(
      '--libvirt-uri <uri>',
      'qemu:///system, qemu+unix:///system?socket=PATH or, in standalone mode, qemu+ssh://HOST/system',
    ).default('qemu:///system'),
  hostName: () =>
    flag('--host-name <name>', "this host's name, and its Node's")
      .argParser(parsedBy(scalars.dnsName))
      .default(hostname().toLowerCase().replaceAll('_', '-'), 'the hostname'),
  labels: () =>
    flag('--labels <list>', "this host's labels, such as site=a,rack=r1").argParser(parseLabels),
  excludeVfs: () =>
    flag(
      '--exclude-vfs <list>',
      'VFs that no machine gets, by PCI address or by the name of their PF',
    ),
  accel: () =>
    flag('--accel <kind>', 'how guests run: auto takes KVM where it works')
      .choices(['auto', 'kvm', 'tcg'])
      .default('auto'),
  bind: () =>
    flag('--bind <address>', 'the address that BMCs listen on')
      .argParser(listenAddress)
      .default('127.0.0.1'),
  bmcAddress: () =>
    flag(
      '--bmc-address <address>',
      'the address or name that clients reach BMCs at (default: from --bind)',
    ).argParser(hostOrAddress),
  overlayAddress: () =>
    flag(
      '--overlay-address <address>',
      "this host's address for overlay networks, or a subnet that holds it (default: the BMCs', or that of the default route)",
    ).argParser((text) => parsedBy(text.includes('/') ? scalars.subnet : scalars.ipAddress)(text)),
  redfishPort: () =>
    flag('--redfish-port <port>', 'HTTPS port for all machines of the host')
      .argParser(parsedBy(scalars.port))
      .default(8443),
  redfishHttpPort: () =>
    flag('--redfish-http-port <port>', 'plain HTTP port for all machines; 0 for none')
      .argParser(parsedBy(scalars.integer(0, 65535)))
      .default(0),
  sslCertificate: (what = 'Redfish', otherwise = "the cluster's") =>
    flag(
      '--ssl-certificate <file>',
      `your own certificate for ${what}, in PEM (default: ${otherwise})`,
    ).argParser((path) => resolve(path)),
  sslKey: () =>
    flag('--ssl-key <file>', 'the key of that certificate').argParser((path) => resolve(path)),
  simulate: (
    description = 'run N simulated hosts, or those of a hosts file, in place of libvirt',
  ) =>
    flag('--simulate <N|file>', description).argParser((text) =>
      /^-?[\d.,]*$/.test(text) && text !== '-'
        ? String(parsedBy(scalars.integer(1, MAX_SIMULATED_HOSTS))(text))
        : text === '-'
          ? text
          : resolve(text),
    ),
  ipmiPorts: () =>
    flag(
      '--ipmi-ports <first-last>',
      "simulated machines' own ports (default: 10000-32767)",
    ).argParser((text) => Object.values(parsePortRange(text)).join('-')),
  agentPort: () =>
    flag(
      '--agent-port <port>',
      "where Ironic reaches simulated machines' agents (default: 9999)",
    ).argParser(parsedBy(scalars.port)),
  dashboardBind: () =>
    flag(
      '--dashboard-bind <address>',
      "the dashboard's address; any but loopback gets TLS",
    ).argParser(listenAddress),
  logLevel: () =>
    flag('--log-level <level>', 'the least that is logged')
      .choices(['debug', 'info', 'warn', 'error'])
      .default('info'),
};

export const isLoopback = (address: string): boolean =>
  address === '::1' || address.startsWith('127.');

/** Where clients reach the gateway. For a wildcard bind, that is the host's first IPv4 address. */
export function bmcAddressOf({ bind, bmcAddress }: { bind: string; bmcAddress?: string }): string {
  if (bmcAddress !== undefined) return bmcAddress;
  if (bind !== '0.0.0.0' && bind !== '::') return bind;
  const addresses = Object.values(networkInterfaces()).flatMap((list) => list ?? []);
  const outward = addresses.find(({ family, internal }) => family === 'IPv4' && !internal);
  return outward?.address ?? '127.0.0.1';
}

/** Every name by which a client may reach the gateway, except link-local addresses: each guest adds one. */
export function gatewayNamesOf(flags: { bind: string; bmcAddress?: string }): string[] {
  const { bind } = flags;
  const local = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .flatMap(({ address, scopeid }) => (scopeid ? [] : address));
  const bound = bind === '0.0.0.0' || bind === '::' ? local : [bind];
  return [...new Set([bmcAddressOf(flags), ...bound, 'localhost', hostname()])];
}

function onOrOff(value: string): boolean {
  if (/^(true|1|yes|on)$/i.test(value)) return true;
  if (/^(false|0|no|off|)$/i.test(value)) return false;
  throw new InvalidArgumentError('Give true or false.');
}

/** It takes a value because commander turns a plain switch on if its variable is set at all. */
export const switchFlag = (name: string, description: string): Option =>
  flag(`${name} [true|false]`, description).preset('true').argParser(onOrOff).default(false);
