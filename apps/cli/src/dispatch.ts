/** What must be known of a command line before any command is loaded. */

export const SERVICES = {
  scheduler: 'run the scheduler, which places machines on hosts',
  'host-agent': "run a host's agent, which makes libvirt match its placement",
  'bmc-gateway': "run a host's gateway, which serves Redfish and IPMI",
  annotator: 'run the annotator, which serves a Kubernetes cluster',
  dashboard: 'run the dashboard, which serves the pages and the HTTP API',
};

export type ServiceName = keyof typeof SERVICES;

const LEADING_FLAG = /^(-n|--namespace|--state-dir|--nats-url)(=.*)?$/s;
const TAKE_A_KIND = ['get', 'describe', 'delete'];

/**
 * Rewrites what kubectl's users type before a command, `-n NAME` and the like or `help`, as flags
 * after it. The first word then says what has to be loaded. `get fleet/lab` becomes `get fleet lab`.
 */
export function commandFirst(args: readonly string[]): string[] {
  const rest = [...args];
  const moved: string[] = [];
  for (let match; (match = LEADING_FLAG.exec(rest[0] ?? ''));) {
    moved.push(...rest.splice(0, match[2] === undefined ? 2 : 1));
  }
  if (rest[0] === 'help') return [...rest.slice(1), '--help'];
  const [, kind] = /^(\w+)\/./s.exec(rest[1] ?? '') ?? [];
  if (TAKE_A_KIND.includes(rest[0] ?? '') && kind) {
    const names = rest.slice(1).map((word) => word.replace(new RegExp(`^${kind}/`), ''));
    rest.splice(1, Infinity, kind, ...names);
  }
  const end = rest.includes('--') ? rest.indexOf('--') : rest.length;
  return [...rest.slice(0, end), ...moved, ...rest.slice(end)];
}
