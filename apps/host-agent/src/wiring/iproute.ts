/** The host's links and addresses, through iproute2. Names always follow a keyword. */
import { execa } from 'execa';
import * as z from 'zod';
import { messageOf, searchPath } from '@softmetal/process';

export async function ip(...args: (string | number)[]): Promise<string> {
  const env = { PATH: searchPath() };
  const result = await execa('ip', args.map(String), { env, timeout: 10_000, reject: false });
  if (!result.failed) return result.stdout;
  throw new Error(`"ip ${args.join(' ')}" failed: ${result.stderr || messageOf(result)}`);
}

const IpLink = z.object({
  ifname: z.string(),
  address: z.string().optional(),
  flags: z.array(z.string()),
  mtu: z.int(),
  master: z.string().optional(),
  linkinfo: z.object({ info_kind: z.string().optional() }).optional(),
  addr_info: z.array(
    z.object({
      family: z.string(),
      local: z.string(),
      prefixlen: z.int(),
      scope: z.string(),
      dynamic: z.boolean().optional(),
    }),
  ),
});

export interface Link {
  /** Such as bridge or veth. A physical NIC has none. */
  kind: string | undefined;
  mac: string | undefined;
  up: boolean;
  mtu: number;
  /** The bridge or bond that it is a port of. */
  master: string | undefined;
  /** As address/length, primary ones first. Without those that IPv6 configures by itself. */
  addresses: string[];
}

export type Links = ReadonlyMap<string, Link>;

/** By name. Node's own list leaves out links with no carrier. */
export async function readLinks(): Promise<Links> {
  const links = z.array(IpLink).parse(JSON.parse(await ip('-json', '-details', 'address')));
  return new Map(
    links.map(({ ifname, linkinfo, address, flags, mtu, master, addr_info }) => {
      const addresses = addr_info
        .filter(
          ({ family, scope, dynamic }) => family === 'inet' || (scope === 'global' && !dynamic),
        )
        .map(({ local, prefixlen }) => `${local}/${prefixlen}`);
      const up = flags.includes('UP');
      return [ifname, { kind: linkinfo?.info_kind, mac: address, up, mtu, master, addresses }];
    }),
  );
}

export async function addAddress(link: string, address: string): Promise<void> {
  // Duplicate detection would keep an IPv6 address from use for a second, and a route from naming it.
  const options = address.includes(':') ? ['nodad'] : ['broadcast', '+'];
  await ip('address', 'replace', address, ...options, 'dev', link);
}
