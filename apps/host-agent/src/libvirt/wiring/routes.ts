/** A link's routes, and moving them with its addresses to another link. */
import * as z from 'zod';
import { addAddress, ip, readLinks } from './iproute';

const IpRoute = z.object({
  dst: z.string(),
  dev: z.string().optional(),
  type: z.string().optional(),
  gateway: z.string().optional(),
  table: z.string().optional(),
  protocol: z.string().optional(),
  scope: z.string().optional(),
  prefsrc: z.string().optional(),
  metric: z.int().optional(),
  flags: z.array(z.string()),
  metrics: z.array(z.object({ mtu: z.int().optional() })).optional(),
  nexthops: z.array(z.object({ dev: z.string().optional() })).optional(),
});

/** `words` are the arguments of `ip route add`, without the device. */
export const Route = z.object({ family: z.enum(['-4', '-6']), words: z.array(z.string()) });
export type Route = z.infer<typeof Route>;

/** The routes over a link that the kernel would not make again by itself, direct ones first. */
export async function readRoutes(link: string): Promise<Route[]> {
  const routes: Route[] = [];
  for (const family of ['-4', '-6'] as const) {
    const all = z
      .array(IpRoute)
      .parse(JSON.parse(await ip('-json', family, 'route', 'show', 'table', 'all')));
    const multipath = all.find(({ nexthops }) => nexthops?.some(({ dev }) => dev === link));
    if (multipath)
      throw new Error(
        `${link} is one path of the route to ${multipath.dst}, which cannot be moved`,
      );
    const own = all
      .filter(
        ({ dev, type, protocol = '' }) =>
          dev === link && !type && !['kernel', 'ra'].includes(protocol),
      )
      .sort((a, b) => Number(a.gateway !== undefined) - Number(b.gateway !== undefined));
    for (const { dst, gateway, table, protocol, scope, prefsrc, metric, metrics, flags } of own) {
      const options = {
        via: gateway,
        table,
        proto: protocol,
        scope,
        src: prefsrc,
        metric,
        mtu: metrics?.[0]?.mtu,
      };
      const words = Object.entries(options).flatMap(([key, value]) =>
        value === undefined ? [] : [key, `${value}`],
      );
      routes.push({ family, words: [dst, ...words, ...flags.filter((flag) => flag === 'onlink')] });
    }
  }
  return routes;
}

export const sameRoute = (a: Route, b: Route): boolean => JSON.stringify(a) === JSON.stringify(b);

/** Makes `to` have these addresses and routes, and `from` none of them. Safe to repeat. */
export async function moveAddressing(
  { addresses, routes }: { addresses: string[]; routes: Route[] },
  { from, to }: { from: string; to: string },
): Promise<void> {
  for (const address of addresses) await addAddress(to, address);
  const left = (await readLinks()).get(from);
  if (left) {
    for (const route of (await readRoutes(from)).toReversed()) {
      if (!routes.some((moved) => sameRoute(moved, route))) continue;
      await ip(route.family, 'route', 'delete', ...route.words, 'dev', from);
    }
    // Secondary addresses go first, because deleting their primary would delete them too.
    for (const address of left.addresses.toReversed()) {
      if (addresses.includes(address)) await ip('address', 'delete', address, 'dev', from);
    }
  }
  const present = await readRoutes(to);
  for (const route of routes.filter(
    (wanted) => !present.some((there) => sameRoute(wanted, there)),
  )) {
    await ip(route.family, 'route', 'append', ...route.words, 'dev', to);
  }
}
