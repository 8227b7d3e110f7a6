import type * as z from 'zod';
import { FleetSpec } from '@softmetal/contracts';
import { Vino } from '@softmetal/manifests';
import { FLEET, type FleetKind, VINO } from '../fleets/kinds';
import { Status } from '../fleets/resource';
import { structural } from './structural';

const READY = '.status.conditions[?(@.type=="Ready")]';

const COLUMNS = [
  { name: 'Ready', type: 'string', jsonPath: `${READY}.status` },
  { name: 'Desired', type: 'integer', jsonPath: '.status.desired' },
  { name: 'Placed', type: 'integer', jsonPath: '.status.placed' },
  { name: 'Available', type: 'integer', jsonPath: '.status.ready' },
  { name: 'BMH', type: 'integer', jsonPath: '.status.bareMetalHosts' },
  { name: 'Reason', type: 'string', jsonPath: `${READY}.reason` },
  { name: 'Message', type: 'string', jsonPath: `${READY}.message`, priority: 1 },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
];

function definition(
  { kind, apiVersion, plural }: FleetKind,
  description: string,
  spec: z.ZodType,
  unknownFields: 'keep' | 'refuse',
) {
  const [group = '', version] = apiVersion.split('/');
  const openAPIV3Schema = {
    description,
    type: 'object',
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: structural(spec, unknownFields),
      status: structural(Status, 'refuse'),
    },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural, singular: kind.toLowerCase(), categories: ['softmetal'] },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: COLUMNS,
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

export const CRD_FOLDER = 'deploy/helm/softmetal/crds';

export const definitions = [
  definition(
    FLEET,
    'Networks, and sets of virtual machines that each have a Redfish and IPMI BMC.',
    FleetSpec,
    'refuse',
  ),
  definition(
    VINO,
    "Airship's ViNO resource, which softmetal reads as a fleet.",
    Vino.shape.spec,
    'keep',
  ),
];
