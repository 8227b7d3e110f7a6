import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { referenceData, repositoryRoot, scratchDir } from '@softmetal/rig';
import { commandLine, fleet, smallSet } from './cli.fixture';

const dir = scratchDir();
afterAll(() => rmSync(dir, { recursive: true }));

const cli = commandLine({ dir, env: { SOFTMETAL_STATE_DIR: dir } });
const examples = join(repositoryRoot, 'examples');
const hosts = join(examples, 'hosts.yaml');
const plan = async (...files) =>
  JSON.parse(
    await cli.run('plan', ...files.flatMap((file) => ['-f', file]), '--hosts', hosts, '-o', 'json'),
  );
const cpusOfCell = [
  [0, 7, 56, 63],
  [28, 35, 84, 91],
];
const isIn = (cell, cpu) => {
  const [first, last, firstSibling, lastSibling] = cpusOfCell[cell];
  return (cpu >= first && cpu <= last) || (cpu >= firstSibling && cpu <= lastSibling);
};

// The demo asks for simulated hosts, and simulation.test.ts runs it.
const others = ['hosts.yaml', 'demo.yaml'];

test.each(readdirSync(examples).filter((name) => !others.includes(name) && name.endsWith('.yaml')))(
  'examples/%s is placed whole',
  async (name) => {
    const { items, unplaced } = await plan(join(examples, name));
    expect(items.length).toBeGreaterThan(0);
    expect(unplaced).toEqual([]);
  },
);

test('what does not fit gets a reason with numbers, and exit code 1', async () => {
  const file = cli.write(
    'big.yaml',
    fleet('lab', { machineSets: [smallSet({ replicas: 3, vcpus: 12, cpuPolicy: 'dedicated' })] }),
  );
  const { exitCode, stdout } = await cli.attempt(
    'plan',
    '-f',
    file,
    '--hosts',
    hosts,
    '-o',
    'json',
  );
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    items: [{ name: 'lab-node-0' }, { name: 'lab-node-1' }],
    unplaced: [
      {
        name: 'lab-node-2',
        reason: 'InsufficientCpu',
        message: expect.stringMatching(/12 .*hv1 has 4 /),
      },
    ],
  });
});

test.each([
  [['plan', '-f', '/nowhere.yaml', '--hosts', hosts], '/nowhere.yaml: no such file'],
  [['plan', '--hosts', hosts], "required option '-f"],
  [['power', 'lab-node-0', 'sideways'], 'Allowed choices are on, off, cycle, status'],
  [['host-agent', '--accel', 'fast'], 'Allowed choices are auto, kvm, tcg'],
  [['up', '--state-dir', hosts], 'must be a folder'],
  [['scheduler'], 'cannot read the cluster key'],
])('%j exits 2 with no stack trace', async (args, message) => {
  const { exitCode, stdout, stderr } = await cli.attempt(...args);
  expect({ exitCode, stdout, stderr }).toEqual({
    exitCode: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
  expect(stderr).not.toMatch(/^\s+at /m);
});

(referenceData ? describe : describe.skip)("ViNO's own samples, on a host with two cells", () => {
  const sample = (date) =>
    ['vino', 'network-template'].map((name) => join(referenceData, `vino/${date}-${name}.yaml`));

  test('March 2021: three workers, each with a core and a VF of each PF', async () => {
    const { items, unplaced } = await plan(...sample('2021-03'));
    expect(unplaced).toEqual([]);
    expect(items).toMatchObject(
      [0, 1, 2].map((index) => ({
        name: `vino-test-cr-hv1-worker-${index}`,
        memoryMiB: 2048,
        cpus: [expect.any(Number)],
        vfs: [expect.stringMatching(/^0000:1d:/), expect.stringMatching(/^0000:db:/)],
        interfaces: [
          { name: 'management', mac: `02:00:00:00:00:0${index}`, ip: `192.168.2.1${index}` },
          { name: 'external', mac: `0a:00:00:00:00:0${index}`, ip: `169.0.0.1${index}` },
        ],
      })),
    );
    expect(new Set(items.flatMap(({ vfs }) => vfs)).size).toBe(6);
    const cores = items.map(({ cpus }) => cpus[0] % 56);
    expect(new Set(cores).size).toBe(3);
    // cpuExclude is 0-4,54-60.
    expect(Math.min(...cores)).toBeGreaterThan(4);
    expect(items.map(({ cell, cpus }) => isIn(cell, cpus[0]))).toEqual([true, true, true]);
  });

  test('July 2021: one master, with the flavor of that name', async () => {
    const { items, unplaced } = await plan(...sample('2021-07'));
    expect(unplaced).toEqual([]);
    expect(items).toMatchObject([
      {
        name: 'vino-test-cr-hv1-master-0',
        memoryMiB: 4096,
        vfs: [],
        interfaces: [{ name: 'management', mac: '52:54:00:06:00:00', ip: '192.168.2.10' }],
      },
    ]);
    const [{ cell, cpus }] = items;
    expect(cpus.map((cpu) => isIn(cell, cpu) && cpu % 56 > 1)).toEqual([true]);
  });
});

(referenceData ? test : test.skip)(
  "ViNO's bare flavors.yaml sizes its sample's machines",
  async () => {
    const [vino, flavors] = ['2021-07-vino.yaml', 'flavors.yaml'].map((name) =>
      join(referenceData, 'vino', name),
    );
    const edited = cli.write(
      'flavors.yaml',
      readFileSync(flavors, 'utf8').replace('memory: 4', 'memory: 6'),
    );
    const sizes = async (file) =>
      new Set((await plan(vino, file)).items.map(({ memoryMiB }) => memoryMiB));
    expect([await sizes(flavors), await sizes(edited)]).toEqual([new Set([4096]), new Set([6144])]);
  },
);

test("a plan says that it cannot know the size of a disk that takes its image's", async () => {
  const disks = [{ image: { volume: 'os.qcow2' } }];
  const file = cli.write('unsized.yaml', fleet('lab', { machineSets: [smallSet({ disks })] }));
  const cells = [{ id: 0, cores: [[0]], memoryMiB: 1024 }];
  const small = cli.write('small.yaml', { items: [{ name: 'hv1', cells, diskGiB: 1 }] });
  expect(
    await cli.attempt('plan', '-f', file, '--hosts', small, '-o', 'jsonpath={..host}'),
  ).toMatchObject({
    stdout: 'hv1',
    stderr: expect.stringContaining("take their image's size"),
  });
});
