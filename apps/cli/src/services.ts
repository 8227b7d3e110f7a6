export const SERVICES = {
  scheduler: 'run the scheduler, which places machines on hosts',
  'host-agent': "run a host's agent, which makes libvirt match its placement",
  'bmc-gateway': "run a host's gateway, which serves Redfish and IPMI",
  annotator: 'run the annotator, which serves a Kubernetes cluster',
};

export type ServiceName = keyof typeof SERVICES;
