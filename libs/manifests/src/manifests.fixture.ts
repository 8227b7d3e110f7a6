import { stringify } from 'yaml';
import { formatProblem, ManifestError, readManifests } from './index';

export const FLEET = `apiVersion: softmetal.dev/v1
kind: Fleet
metadata:
  name: lab
spec:
  cpuExclude: 0-1
  bmc:
    credentials:
      username: admin
      password: hunter2
  networks:
    - name: pxe
      subnet: 192.168.111.0/24
      macPrefix: 06:42:42:00:00:00
  machineSets:
    - name: worker
      replicas: 3
      vcpus: 4
      memory: 8Gi
      interfaces:
        - { name: eth0, network: pxe }
`;

export const VINO = `apiVersion: airship.airshipit.org/v1
kind: Vino
metadata: { name: edge, namespace: site }
spec:
  nodeSelector: { matchLabels: { rack: r1 } }
  configuration: { cpuExclude: 0 }
  bmcCredentials: { username: root, password: 012345 }
  networks:
    - name: oam
      subnet: 10.8.1.0/16
      staticAllocationStart: 10.8.1.10
      staticAllocationStop: 10.8.1.99
  nodes:
    - name: storage
      count: 2
      networkInterfaces:
        - { name: eth0, network: oam, type: network }
`;

export const read = (content) => readManifests([{ name: 'f.yaml', content }]);
export const fleetOf = (content) => read(content).fleets[0].fleet;
export const warningsOf = (content) => read(content).warnings.map(formatProblem);

export function refusalOf(action) {
  try {
    action();
  } catch (error) {
    if (error instanceof ManifestError) return error;
    throw error;
  }
  throw new Error('the input was accepted');
}

export const errorsOf = (content) => refusalOf(() => read(content)).message.split('\n');

/** `text` with `lines` after the line that holds `marker`, indented like the marker. */
export function after(text, marker, ...lines) {
  const start = text.indexOf(marker);
  const indent = ' '.repeat(start - text.lastIndexOf('\n', start) - 1);
  const end = text.indexOf('\n', start) + 1;
  return text.slice(0, end) + lines.map((line) => `${indent}${line}\n`).join('') + text.slice(end);
}

export const resource = (kind, metadata, body) =>
  `---\n${stringify({ apiVersion: 'v1', kind, metadata, ...body })}`;
