import type { ApiName } from './api';

export const HTTP_API_PATH = '/api/v1';

/** A browser cannot give a WebSocket a header, so it offers the token as a subprotocol after this prefix. */
export const TOKEN_PROTOCOL_PREFIX = 'bearer.';
export const SOCKET_PROTOCOL = 'softmetal';

export interface HttpRoute {
  method: 'GET' | 'POST' | 'DELETE';
  /** The request's other fields are in the query or, for POST, in the body. */
  path: string;
  summary: string;
  /** The read-only token may not use such a route, although it only reads. */
  isSecret?: boolean;
}

const route =
  (method: HttpRoute['method']) =>
  (path: string, summary: string): HttpRoute => ({ method, path, summary });
const [get, post, remove] = [route('GET'), route('POST'), route('DELETE')];

const FLEET = '/namespaces/:namespace/fleets/:name';
const SNAPSHOTS = '/namespaces/:namespace/fleets/:fleet/snapshots';
export const MACHINE_PATH = '/namespaces/:namespace/machines/:name';

/** The requests of the scheduler's API that the dashboard passes on as they are. */
export const HTTP_ROUTES = {
  'fleets.list': get('/fleets', 'List fleets'),
  'machines.list': get('/machines', 'List machines, and those that fit nowhere'),
  'hosts.list': get('/hosts', 'List hosts'),
  'networks.list': get('/networks', 'List networks'),
  'snapshot.list': get('/snapshots', 'List snapshots'),
  'fault.list': get('/faults', 'List faults'),
  'quirks.list': get('/quirks', 'List the quirks that a BMC can have'),

  'fleet.delete': remove(FLEET, 'Delete a fleet, with its machines and their disks'),
  'fleet.rotate': post(`${FLEET}/rotate`, "Replace a fleet's BMC passwords"),
  'snapshot.create': post(SNAPSHOTS, 'Save the disks and BMCs of a fleet'),
  'snapshot.restore': post(`${SNAPSHOTS}/:name/restore`, 'Bring a snapshot back'),
  'snapshot.delete': remove(`${SNAPSHOTS}/:name`, 'Delete a snapshot'),

  'machine.describe': get(MACHINE_PATH, 'Show a machine, or why no host takes it'),
  'machine.credentials': {
    ...get(`${MACHINE_PATH}/credentials`, "Show a BMC's login"),
    isSecret: true,
  },
  'machine.trace': get(`${MACHINE_PATH}/trace`, "Show a BMC's recent requests"),
  'machine.settings': get(`${MACHINE_PATH}/settings`, 'Show the boot device, media and drives'),
  'machine.configure': post(`${MACHINE_PATH}/settings`, 'Set the boot device, or change a medium'),
  'machine.power': post(`${MACHINE_PATH}/power`, 'Switch a machine'),
  'machine.link': post(`${MACHINE_PATH}/link`, 'Pull or plug a cable'),
  'machine.wipe': post('/wipe', 'Return machines to their state when new'),
  'fault.add': post('/faults', 'Add a fault'),
  'fault.clear': post('/faults/clear', 'Clear faults'),

  'host.describe': get('/hosts/:name', 'Show a host and its cells'),
  'host.cordon': post('/hosts/:name/cordon', 'Cordon or uncordon a host'),
  'host.retire': post('/hosts/:name/retire', 'Give up a host that is gone'),
  'host.trust': post('/hosts/:name/trust', "Accept a host's new key"),

  'cluster.ca': get('/ca', 'Show the certificate that verifies the BMCs'),
  'cluster.key': get('/key', "Show the cluster key's version"),
  'cluster.rotate': post('/key/rotate', 'Rotate the cluster key'),
  'store.recover': post('/recover', 'Rebuild a lost store from the hosts'),
} satisfies Partial<Record<ApiName, HttpRoute>>;

export type RoutedName = keyof typeof HTTP_ROUTES;
