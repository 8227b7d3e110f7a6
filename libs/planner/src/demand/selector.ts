import {
  formatIp,
  type Host,
  isSimulated,
  type LabelSelector,
  parseIp,
  SIMULATED_LABEL,
} from '@softmetal/contracts';

export type Term = NonNullable<LabelSelector['matchExpressions']>[number];

/** The labels that a kubelet would give the host. */
export function impliedLabels(hostName: string): Record<string, string> {
  return {
    'kubernetes.io/os': 'linux',
    'beta.kubernetes.io/os': 'linux',
    'kubernetes.io/hostname': hostName,
  };
}

export function labelOf(host: Pick<Host, 'name' | 'labels'>, key: string): string | undefined {
  const labels = Object.hasOwn(host.labels, key) ? host.labels : impliedLabels(host.name);
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function termsOf(selector: LabelSelector | undefined): Term[] {
  const fromLabels = Object.entries(selector?.matchLabels ?? {}).map(([key, value]): Term => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return [...fromLabels, ...(selector?.matchExpressions ?? [])];
}

export function selectsHost(
  selector: LabelSelector | undefined,
  host: Pick<Host, 'name' | 'labels'>,
): boolean {
  return !selector || selects(selector, (key) => labelOf(host, key));
}

/** A short name and a fully qualified one mean the same host if their first labels are equal. */
export function hasHostName(hostName: string, wanted: string): boolean {
  const [a, b] = [hostName, wanted.toLowerCase()];
  return a === b || a === b.split('.')[0] || a.split('.')[0] === b;
}

/**
 * Returns the hosts that a set's `host` allows. An address that no host has may be a tunnel's or a
 * router's, so it rules out none.
 */
export function hostsNamedBy(wanted: string, hosts: readonly Host[]): readonly Host[] {
  const ip = parseIp(wanted);
  if (!ip) return hosts.filter(({ name }) => hasHostName(name, wanted));
  const address = formatIp(ip);
  const owners = hosts.filter(
    ({ name, others }) => name === address || others.ips?.includes(address),
  );
  return owners.length > 0 ? owners : hosts;
}

/** As in Kubernetes: every term must hold, and NotIn holds where the label is absent. */
function selects(selector: LabelSelector, label: (key: string) => string | undefined): boolean {
  return termsOf(selector).every(({ key, operator, values = [] }) => {
    const value = label(key);
    const isListed = value !== undefined && values.includes(value);
    switch (operator) {
      case 'In':
        return isListed;
      case 'NotIn':
        return !isListed;
      case 'Exists':
        return value !== undefined;
      case 'DoesNotExist':
        return value === undefined;
    }
  });
}

/**
 * In a cluster that has real hosts, a set goes to a simulated one only if it asks for that: by the
 * label in its fleet's hostSelector, or by the host's name.
 */
export function avoidsSimulated(
  selector: LabelSelector | undefined,
  named: string | undefined,
  hosts: readonly Host[],
): (host: Host) => boolean {
  const asks = termsOf(selector).some(({ key }) => key === SIMULATED_LABEL);
  if (asks || hosts.every(isSimulated)) return () => false;
  return (host) => isSimulated(host) && !(named !== undefined && hasHostName(host.name, named));
}

export function hasLabels(
  selector: LabelSelector = {},
  labels: Record<string, string> = {},
): boolean {
  return selects(selector, (key) => (Object.hasOwn(labels, key) ? labels[key] : undefined));
}
