/** What clients read before they log in, and the lists of machines. */
import { buildXml } from '@softmetal/libvirt';
import type { Vendor } from '@softmetal/quirks';
import type { Scope } from '../../ports/ports';
import type { Access } from '../access/access';
import { EXPAND_FEATURES } from '../http/expand';
import type { Route } from '../http/route';
import {
  COLLECTION_SCHEMAS,
  collection,
  link,
  ROOT,
  SCHEMA_FOLDER,
  typeOf,
  VERSIONS,
  type CollectionSchema,
} from '../schemas';
import { managerUuid } from './managers';
import {
  ACCOUNT_SERVICE,
  ALL_CHASSIS,
  EVENT_SERVICE,
  MANAGERS,
  REGISTRIES,
  SESSION_SERVICE,
  SESSIONS,
  SYSTEMS,
  TASK_SERVICE,
  UPDATE_SERVICE,
} from './paths';

const CHILDREN = Object.entries({
  Systems: SYSTEMS,
  Managers: MANAGERS,
  Chassis: ALL_CHASSIS,
  SessionService: SESSION_SERVICE,
  AccountService: ACCOUNT_SERVICE,
  EventService: EVENT_SERVICE,
  Tasks: TASK_SERVICE,
  UpdateService: UPDATE_SERVICE,
  Registries: REGISTRIES,
});

const serviceRoot = (scope: Scope, vendor: Vendor | undefined) => ({
  '@odata.id': `${ROOT}/`,
  '@odata.type': typeOf('ServiceRoot'),
  Id: 'RootService',
  Name: 'softmetal',
  RedfishVersion: '1.15.0',
  UUID: scope === 'host' ? undefined : managerUuid(scope),
  Vendor: vendor?.name ?? 'softmetal',
  Product: vendor?.product ?? 'softmetal BMC',
  ProtocolFeaturesSupported: { ExpandQuery: EXPAND_FEATURES },
  ...Object.fromEntries(CHILDREN.map(([name, path]) => [name, link(path)])),
  Links: { Sessions: link(SESSIONS) },
});

const serviceDocument = {
  '@odata.context': `${ROOT}/$metadata`,
  value: [['Service', `${ROOT}/`], ...CHILDREN, ['Sessions', SESSIONS]].map(([name, url]) => ({
    name,
    kind: 'Singleton',
    url,
  })),
};

function reference(schema: string, ...includes: Record<string, string>[]) {
  return { '@Uri': `${SCHEMA_FOLDER}/${schema}_v1.xml`, 'edmx:Include': includes };
}

const named = (namespace: string) => ({ '@Namespace': namespace });

const metadata = buildXml({
  'edmx:Edmx': {
    '@xmlns:edmx': 'http://docs.oasis-open.org/odata/ns/edmx',
    '@Version': '4.0',
    'edmx:Reference': [
      reference('RedfishExtensions', { ...named('RedfishExtensions.v1_0_0'), '@Alias': 'Redfish' }),
      reference('Resource', named('Resource'), named('Resource.v1_0_0')),
      ...Object.entries(VERSIONS).map(([schema, version]) =>
        reference(schema, named(schema), named(`${schema}.${version}`)),
      ),
      ...COLLECTION_SCHEMAS.map((schema) =>
        reference(`${schema}Collection`, named(`${schema}Collection`)),
      ),
    ],
    'edmx:DataServices': {
      Schema: {
        '@xmlns': 'http://docs.oasis-open.org/odata/ns/edm',
        '@Namespace': 'Service',
        EntityContainer: {
          '@Name': 'Service',
          '@Extends': `ServiceRoot.${VERSIONS.ServiceRoot}.ServiceContainer`,
        },
      },
    },
  },
});

/** `hostVendor` is set if all the machines of the host-wide ports have one vendor. */
export function rootRoutes(access: Access, hostVendor?: Vendor): Route[] {
  const rootOf = (scope: Scope) =>
    serviceRoot(scope, scope === 'host' ? hostVendor : scope.profile.vendor);
  const machines = (schema: CollectionSchema, path: string): Route => ({
    path,
    get({ caller }) {
      const members = access.machines(caller).map(({ machine }) => link(`${path}/${machine.uuid}`));
      return collection(schema, path, members);
    },
  });
  return [
    { path: '/redfish', open: 'GET', get: () => ({ v1: `${ROOT}/` }) },
    { path: ROOT, open: 'GET', get: ({ request }) => rootOf(access.scopeOf(request.socket)) },
    { path: `${ROOT}/odata`, open: 'GET', get: () => serviceDocument },
    { path: `${ROOT}/$metadata`, open: 'GET', get: () => metadata },
    machines('ComputerSystem', SYSTEMS),
    machines('Manager', MANAGERS),
    machines('Chassis', ALL_CHASSIS),
  ];
}
