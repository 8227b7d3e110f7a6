import type { Network } from '@softmetal/contracts';
import type { Path } from '../problem';
import type { Conversion } from './conversion';
import type { VinoInterface, VinoNetwork } from './vino';

/** How an interface reaches its network. A Vino says so per interface, a Fleet per network. */
export interface Attachment {
  mode: Network['mode'];
  bridge?: string;
  mtu?: number;
  vlan?: string | string[];
  physicalFunctions?: string[];
  bond?: true | Record<string, string>;
}

const OPTIONS = {
  network: /^$/,
  bridge: /^(bridgeName|vlan)$/,
  sriov: /^(pf|vlan)$/,
  'sriov-bond': /^(pf|vlan|bond_.+)$/,
};

export function attachmentOf(
  nic: VinoInterface,
  network: VinoNetwork,
  at: Path,
  conversion: Conversion,
): Attachment {
  const { options } = nic;
  const namedBridge = options.bridgeName?.toString() ?? conversion.vino.spec.vmBridge;
  const type = nic.type ?? (namedBridge ? 'bridge' : 'network');
  for (const key of Object.keys(options).filter((name) => !OPTIONS[type].test(name))) {
    conversion.warn([...at, 'options', key], `has no effect on an interface of type ${type}`);
  }

  // To Go, and to SR-IOV, 0 means none.
  const mtu = nic.mtu === 0 ? undefined : nic.mtu;
  const vlan = options.vlan === '0' ? undefined : options.vlan;
  switch (type) {
    case 'network':
      // ViNO's network template has <forward mode='route'/>.
      return { mode: 'routed', bridge: network.bridgeName, mtu };
    case 'bridge':
      // ViNO's domain template takes the network's name for the bridge's.
      return {
        mode: 'bridge',
        bridge: namedBridge ?? network.bridgeName ?? network.name,
        mtu,
        vlan,
      };
    case 'sriov':
      return { mode: 'sriov', physicalFunctions: listOf(options.pf), mtu, vlan };
    case 'sriov-bond':
      return { mode: 'sriov', physicalFunctions: listOf(options.pf), mtu, vlan, bond: bondOf(nic) };
  }
}

/** Options are text, so a list is written "[a,b]". */
function listOf(option: string | string[] | undefined): string[] | undefined {
  return typeof option === 'string' ? option.split(/[\s,[\]"']+/).filter(Boolean) : option;
}

function bondOf({ options }: VinoInterface): Attachment['bond'] {
  const settings = Object.entries(options)
    .filter(([key]) => key.startsWith('bond_'))
    .map(([key, value]) => [key.slice('bond_'.length), value.toString()] as const)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return settings.length > 0 ? Object.fromEntries(settings) : true;
}
