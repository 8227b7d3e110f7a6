import { bmcEndpoints, type Report, urlHost } from '@softmetal/contracts';

/** Undefined for a key of ours that must not be there. */
type Fields = Record<string, string | undefined>;

export interface NodeFields {
  labels?: Fields;
  annotations?: Fields;
}

/** Every label and annotation that we own on a host's Node. */
export function fieldsFor({ bmc, bridgeIp, bridges, machines }: Report): NodeFields {
  const endpoints = machines
    .filter(({ phase }) => phase !== 'Removed')
    .map(({ name, namespace, uuid, bmcPort, bmcAddress }) => ({
      name,
      namespace,
      uuid,
      ...bmcEndpoints(bmc.address, { uuid, bmcPort, bmcAddress }),
    }));
  return {
    labels: { 'airshipit.org/vino.nodebridgegw': bridgeIp, 'softmetal.dev/bridge-ip': bridgeIp },
    annotations: {
      'softmetal.dev/redfish-endpoint': `https://${urlHost(bmc.address)}:${bmc.redfishPort}`,
      'softmetal.dev/bridges':
        Object.keys(bridges).length > 0 ? JSON.stringify(bridges) : undefined,
      'softmetal.dev/machines': endpoints.length > 0 ? JSON.stringify(endpoints) : undefined,
    },
  };
}

/** A JSON merge patch (RFC 7386) of only the keys that differ, or undefined if none does. */
export function patchFor(found: NodeFields, wanted: NodeFields): object | undefined {
  const changes = (['labels', 'annotations'] as const).flatMap((kind) => {
    const differing = Object.entries(wanted[kind] ?? {})
      .filter(([key, value]) => found[kind]?.[key] !== value)
      .map(([key, value]) => [key, value ?? null] as const);
    return differing.length > 0 ? [[kind, Object.fromEntries(differing)] as const] : [];
  });
  return changes.length > 0 ? { metadata: Object.fromEntries(changes) } : undefined;
}
