import { ErrorCode, unlessMissing } from '../errors';
import { flags, noFlags, proceduresOf, slow, type Caller } from '../rpc/procedure';
import { array, bool, hyper, int, nothing, optional, string, struct, uint } from '../rpc/xdr';
import { buildXml, type XmlObject } from '../xml/element';
import { needResults, network, type NetworkRef } from './references';

const text = optional(string);
const lease = struct({
  bridge: string,
  expirySeconds: hyper,
  family: int,
  mac: text,
  iaid: text,
  ip: string,
  prefix: uint,
  hostname: text,
  clientId: text,
});

// The values of libvirt-network.h.
const UPDATE_FLAGS = { live: 1, config: 2 };
const UPDATE_COMMANDS = { modify: 1, delete: 2, add: 3 };
const SECTION_DHCP_HOST = 4;
const SECTION_DNS_HOST = 10;
const WHICHEVER_IP_FITS = -1;

/** A fixed lease. */
export interface DhcpHost {
  mac?: string;
  /** DHCPv6 knows a client by this DUID, and not by its MAC. */
  id?: string;
  ip?: string;
  name?: string;
  leaseMinutes?: number;
}

export function dhcpHostElement({ mac, id, name, ip, leaseMinutes }: DhcpHost): XmlObject {
  const lease = leaseMinutes && { '@expiry': leaseMinutes, '@unit': 'minutes' };
  return { '@mac': mac, '@id': id, '@name': name, '@ip': ip, lease };
}

export interface DnsHost {
  ip: string;
  hostname: string;
}

const dnsHostElement = ({ ip, hostname }: DnsHost): XmlObject => ({ '@ip': ip, hostname });

export function networkProcedures(rpc: Caller) {
  const call = proceduresOf(rpc, 'network');
  // Daemons before libvirt 7.2 read the command and the section the other way round.
  const update = call(
    'NetworkUpdate',
    291,
    [network, uint, uint, int, string, flags(UPDATE_FLAGS)],
    nothing,
  );
  const leases = call(
    'NetworkGetDHCPLeases',
    341,
    [network, text, needResults, noFlags],
    array(lease),
  );

  return {
    list: call('ConnectListAllNetworks', 283, [needResults, noFlags], array(network)),
    lookupByName: unlessMissing(
      ErrorCode.noNetwork,
      call('NetworkLookupByName', 46, [string], network),
    ),
    getXml: call('NetworkGetXMLDesc', 43, [network, flags({ inactive: 1 })], string),
    /** To replace a definition, the XML must carry its UUID. A running network stays as it is. */
    define: call('NetworkDefineXML', 41, [string], network),
    /** Starts a network. The first one of a boot waits for kernel modules, and each waits for the firewall. */
    create: call('NetworkCreate', 39, [network], nothing, slow),
    /** Stops a network. */
    destroy: call('NetworkDestroy', 42, [network], nothing, slow),
    undefine: call('NetworkUndefine', 49, [network], nothing),
    isActive: call('NetworkIsActive', 152, [network], bool),
    isPersistent: call('NetworkIsPersistent', 153, [network], bool),
    getAutostart: call('NetworkGetAutostart', 44, [network], bool),
    setAutostart: call('NetworkSetAutostart', 48, [network, bool], nothing),

    /** Changes one fixed lease, in the running network (`live`), its definition (`config`) or both. */
    updateDhcpHost(
      ref: NetworkRef,
      command: keyof typeof UPDATE_COMMANDS,
      host: DhcpHost,
      where: { live?: boolean; config?: boolean },
      ipIndex = WHICHEVER_IP_FITS,
    ) {
      const xml = buildXml({ host: dhcpHostElement(host) });
      return update(ref, UPDATE_COMMANDS[command], SECTION_DHCP_HOST, ipIndex, xml, where);
    },

    /** Changes one DNS name in the running network. */
    updateDnsHost(ref: NetworkRef, command: 'add' | 'delete', host: DnsHost) {
      const xml = buildXml({ host: dnsHostElement(host) });
      return update(ref, UPDATE_COMMANDS[command], SECTION_DNS_HOST, WHICHEVER_IP_FITS, xml, {
        live: true,
      });
    },

    /** A DHCPv6 lease may have no MAC, and one that never expires has no `expiresAt`. */
    async getDhcpLeases(ref: NetworkRef, { mac }: { mac?: string } = {}) {
      return (await leases(ref, mac)).map(({ expirySeconds, ...rest }) => ({
        ...rest,
        expiresAt: expirySeconds === 0 ? undefined : new Date(expirySeconds * 1000),
      }));
    },
  };
}
