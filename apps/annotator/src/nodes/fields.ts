import { bmcEndpoints, type Report, urlHost } from '@softmetal/contracts';

/** Undefined for a key of ours that must not be there. */
type Fields = Record<string, string | undefined>;

export interface NodeFields {
  labels: Fields;
  annotations: Fields;
}

/** Every label and annotation that we own on a Node. With no report, none may be there. */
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
