import { readFileSync } from 'node:fs';

const { paths } = JSON.parse(readFileSync('tsconfig.base.json', 'utf8')).compilerOptions;

const project = (displayName, testMatch) => ({
  displayName,
  testMatch,
  roots: ['<rootDir>/apps', '<rootDir>/bench', '<rootDir>/libs', '<rootDir>/test'],
  transform: { '\\.ts$': '@swc/jest' },
  extensionsToTreatAsEsm: ['.ts'],
  // Jest's clean-up wraps the setters of a global that execa's exit hook still uses. Between two
  // files in one process, that overflowed the stack.
  testEnvironmentOptions: { globalsCleanup: 'off' },
  moduleNameMapper: Object.fromEntries(
    Object.entries(paths).map(([name, [file]]) => [`^${name}$`, `<rootDir>/${file}`]),
  ),
});

/** These system tests would take `.ci/run` past 40 minutes. */
const slow = [
  '**/test/system/{day-two,disks,distributions,edits,hybrid-lab,ipv6,kvm-device}.test.ts',
  '**/test/system/{libvirt-crashes,modular-daemons,one-host,overlay,recovery,reset,without-root}.test.ts',
  '**/apps/bmc-gateway/test/model-firmware.test.ts',
];

export default {
  // Guests are emulated and share the cores with everything else.
  testTimeout: 240_000,
  maxWorkers: 2,
  projects: [
    // Needs nothing but Node.
    project('unit', ['**/*.spec.ts']),
    // Runs against the real servers, in the namespaces that scripts/jest makes.
    project('system', [
      '**/*.test.ts',
      '!**/test/{clients,faults,install,cluster,host,provisioners}/**',
      ...slow.map((pattern) => `!${pattern}`),
    ]),
    project('slow', slow),
    // Drives the BMC with other projects' tools, which take minutes to install and to run.
    project('clients', ['**/test/clients/**/*.test.ts']),
    // Takes machines through their life with Ironic's agent and Metal3's operator.
    project('provisioners', ['**/test/provisioners/**/*.test.ts']),
    // Breaks each part of a three-host installation in turn.
    project('faults', ['**/test/faults/**/*.test.ts']),
    // Runs the command as npm installs it, from the packages that scripts/packages makes.
    project('install', ['**/test/install/**/*.test.ts']),
    // Installs the chart in a real cluster, from the images that scripts/images builds.
    project('cluster', ['**/test/cluster/**/*.test.ts']),
    // Installs the tarball on a hypervisor with NUMA cells, hugepages and VFs, real or emulated.
    project('host', ['**/test/host/**/*.test.ts']),
  ],
};
