import { execa } from 'execa';
import { z } from 'zod';

const IpLink = z.object({
  ifname: z.string(),
  linkinfo: z.object({ info_kind: z.string().optional() }).optional(),
  addr_info: z.array(z.object({ family: z.string(), local: z.string() })),
});

export interface Link {
  /** Such as bridge, openvswitch or veth. A physical NIC has none. */
  kind: string | undefined;
  ipv4: string | undefined;
}

/** Runs iproute2, which lives in sbin: not on the PATH of Debian's ordinary users. */
export async function ip(...args: string[]): Promise<string> {
  const env = { PATH: `${process.env.PATH ?? ''}:/usr/sbin:/sbin` };
  return (await execa('ip', args, { env, timeout: 10_000 })).stdout;
}

/** The host's network interfaces, by name. Node's own list leaves out those with no carrier. */
export async function readLinks(): Promise<Map<string, Link>> {
  const links = z.array(IpLink).parse(JSON.parse(await ip('-json', '-details', 'address')));
  return new Map(
    links.map(({ ifname, linkinfo, addr_info }) => [
      ifname,
      { kind: linkinfo?.info_kind, ipv4: addr_info.find(({ family }) => family === 'inet')?.local },
    ]),
  );
}
