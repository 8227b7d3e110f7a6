import { Shape } from '@softmetal/contracts';
import { domainDefinition } from './domain';
import { volumesOf } from './storage';

/** The fields of a shape that never reach a domain's definition, and who reads them. */
const READ_ELSEWHERE = {
  simulation: 'only a simulated host has a use for it',
  cpuPolicy: 'the planner, which gives a dedicated machine its CPUs',
  interfaces: 'the planner, which gives each interface its addresses',
  autostart: 'converge/machines.ts',
  selfTest: 'the self-test',
  power: 'the self-test',
};

function define(shape) {
  const machine = {
    uuid: '0b0c6a0e-5d0c-4b7e-9d55-0f3f7c1d2a10',
    name: 'lab-node-0',
    cell: 0,
    bmcPort: 6231,
    interfaces: [{ name: 'eth0', network: 'pxe', mac: '06:00:00:00:00:01' }],
  };
  const fleet = {
    namespace: 'default',
    name: 'lab',
    credentials: { username: 'admin' },
    networks: [{ name: 'pxe', mode: 'isolated' }],
    sharedCpus: { 0: [0, 1] },
  };
  const platform = {
    cluster: 'definitions',
    installation: 'first',
    domainType: 'kvm',
    numa: true,
    vncAddress: '127.0.0.1',
  };
  const assignment = { fleet, machine, shape };
  return domainDefinition(assignment, platform, {
    volumes: volumesOf(assignment, '/pool'),
    commissioned: true,
    vncPassword: 'abcdefgh',
  }).xml();
}

const plain = Shape.parse({ vcpus: 2, memory: '1Gi', disks: [{ size: '1Gi' }] });

test('the agent reads every field that it is sent', () => {
  const read = new Set(Object.keys(READ_ELSEWHERE));
  define(new Proxy(plain, { get: (shape, field) => read.add(field) && shape[field] }));
  expect(Object.keys(Shape.shape).filter((field) => !read.has(field))).toEqual([]);
});

test("a machine that sets no new field has the first release's digest, so an upgrade leaves no guest pending", () => {
  expect(/hardware="(\w+)"/.exec(define(plain))[1]).toBe('f4b1a2e19704b93b');
});
