import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@softmetal/client';
import {
  type ApiReply,
  bmcEndpoints,
  type NodeFacts,
  type Report,
  urlHost,
} from '@softmetal/contracts';
import type { Node } from '../kubernetes/cluster';

/** The value is undefined for a key of ours that must be removed. */
type Fields = Record<string, string | undefined>;

export interface NodeFields {
  labels: Fields;
  annotations: Fields;
}

/** Returns every label and annotation that we own on a Node. With no report, all are undefined. */
export function fieldsFor(report?: Report): NodeFields {
  const { bmc, bridgeIp, bridges = {} } = report ?? {};
  const endpoints = report?.machines
    .filter(({ phase }) => phase !== 'Removed')
    .map(({ name, namespace, uuid, bmcPort, bmcAddress }) => ({
      name,
      namespace,
      uuid,
      ...bmcEndpoints(report.bmc.address, { uuid, bmcPort, bmcAddress }),
    }));
  return {
    labels: { 'airshipit.org/vino.nodebridgegw': bridgeIp, 'softmetal.dev/bridge-ip': bridgeIp },
    annotations: {
      'softmetal.dev/redfish-endpoint': bmc && `https://${urlHost(bmc.address)}:${bmc.redfishPort}`,
      'softmetal.dev/bridges':
        Object.keys(bridges).length > 0 ? JSON.stringify(bridges) : undefined,
      'softmetal.dev/machines': endpoints?.length ? JSON.stringify(endpoints) : undefined,
    },
  };
}

type NamedFacts = ApiReply<'nodes.list'>['items'];

/** Our own labels are left out. Otherwise a placement could change the labels that it was planned by. */
function factsOf({ metadata, spec }: Node): NodeFacts {
  const own = fieldsFor().labels;
  const labels = Object.entries(metadata.labels).filter(([key]) => !Object.hasOwn(own, key));
  return { labels: Object.fromEntries(labels), unschedulable: spec.unschedulable };
}

/** The facts to send to the scheduler, which already has `stored`. */
export function newFacts(nodes: Node[], stored: NamedFacts): NamedFacts {
  const known = new Map(stored.map(({ name, node }) => [name, node]));
  const present = new Map(nodes.map((node) => [node.metadata.name, factsOf(node)]));
  return [...new Set([...present.keys(), ...known.keys()])]
    .filter((name) => !isDeepStrictEqual(known.get(name), present.get(name)))
    .map((name) => ({ name, node: present.get(name) }));
}

const NODES_PER_REQUEST = 50;

/** Sends the Nodes' labels and cordons to the scheduler. `nodes` must be all that there are. */
export async function sendNodeFacts(client: Client, nodes: Node[]): Promise<void> {
  const stored = (await client.pages('nodes.list', {})).flatMap(({ items }) => items);
  const changed = newFacts(nodes, stored);
  while (changed.length > 0)
    await client.call('nodes.put', { items: changed.splice(0, NODES_PER_REQUEST) });
}
