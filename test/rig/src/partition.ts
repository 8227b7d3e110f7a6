import type { TestHost } from './host';

const RULES = `
table inet partition {
  chain input { type filter hook input priority 0; iifname "eth0" drop; }
  chain output { type filter hook output priority 0; oifname "eth0" drop; }
}
`;

/** Drops all that enters or leaves the host, in its own namespace. Returns what ends that. */
export async function cutOff(host: TestHost): Promise<() => Promise<void>> {
  // nft will not read rules from the socket that Node gives a child as its input.
  await host.run('nft', [RULES]);
  return async () => {
    await host.run('nft', ['delete', 'table', 'inet', 'partition']);
  };
}
