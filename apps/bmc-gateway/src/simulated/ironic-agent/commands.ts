/** The commands that Ironic sends to its agent. */
import { gzipSync } from 'node:zlib';
import * as z from 'zod';
import { AgentStep } from '@softmetal/contracts';
import { nameOf } from '../../media/image-url';
import type { Computer } from '../computer';
import { RootDeviceHints, rootDiskOf } from './inventory';

/** Each step's priority, as the real agent has it. */
const STEPS: Record<string, Partial<Record<AgentStep, number>>> = {
  clean: { erase_devices_metadata: 99, erase_devices: 10 },
  deploy: { erase_devices_metadata: 0, write_image: 0 },
  service: { erase_devices_metadata: 0, write_image: 0 },
};

const WithHints = z.object({ root_device: RootDeviceHints.nullish() }).nullish();

const StepParameters = z.object({
  step: z.looseObject({
    step: z.string(),
    args: z
      .looseObject({
        image_info: z
          .looseObject({ urls: z.array(z.string()).optional(), id: z.string().nullish() })
          .optional(),
      })
      .nullish(),
  }),
  node: z.object({ properties: WithHints, instance_info: WithHints }).optional(),
});
type StepParameters = z.infer<typeof StepParameters>;

function writeImage(computer: Computer, { step, node }: StepParameters): void {
  const { urls: [url = ''] = [], id } = step.args?.image_info ?? {};
  const hints = node?.instance_info?.root_device ?? node?.properties?.root_device ?? undefined;
  const disk = rootDiskOf(computer.view, hints);
  if (!disk) {
    const wanted = hints ? `matches the hints ${JSON.stringify(hints)}` : 'has 4 GiB or more';
    throw new Error(`no disk ${wanted}`);
  }
  const name = id ?? (URL.canParse(url) ? nameOf(url) : 'an image');
  computer.write([disk.key], name);
  computer.say(`Wrote ${name} to the disk ${disk.id}.`);
}

async function executeStep(computer: Computer, kind: string, parameters: unknown): Promise<object> {
  const parsed = StepParameters.parse(parameters);
  const { data: name } = AgentStep.safeParse(parsed.step.step);
  if (!name) throw new Error(`the simulated agent has no step ${parsed.step.step}`);
  const { stepTime, failSteps = [], hangSteps = [] } = computer.simulation;
  computer.announce(`Running the ${kind} step ${name}.`);
  do await computer.wait(hangSteps.includes(name) ? '1h' : stepTime);
  while (hangSteps.includes(name));
  if (failSteps.includes(name)) throw new Error(`${name} is in the fleet's failSteps`);
  const everyDisk = computer.view.disks.map(({ key }) => key);
  if (name === 'write_image') writeImage(computer, parsed);
  else computer.write(everyDisk, null);
  // Ironic goes on only if the result names the step that it has sent.
  return { [`${kind}_result`]: null, [`${kind}_step`]: parsed.step };
}

export interface Handler {
  /** Such a command is answered at once, and Ironic learns of its end after a heartbeat. */
  isInBackground?: boolean;
  run(computer: Computer, parameters: unknown): unknown;
}

const succeeds: Handler = { run: () => null };

export const COMMANDS = new Map<string, Handler>([
  ...Object.entries(STEPS).flatMap(([kind, priorities]): [string, Handler][] => {
    const steps = Object.entries(priorities).map(([step, priority]) => {
      return { step, priority, interface: 'deploy', reboot_requested: false, abortable: true };
    });
    const listed = {
      [`${kind}_steps`]: { SimulatedHardwareManager: steps },
      hardware_manager_version: { SimulatedHardwareManager: '1.0' },
    };
    return [
      [`${kind}.get_${kind}_steps`, { run: () => listed }],
      [
        `${kind}.execute_${kind}_step`,
        { isInBackground: true, run: (computer, sent) => executeStep(computer, kind, sent) },
      ],
    ];
  }),
  ['standby.get_partition_uuids', { run: ({ uuid }) => ({ 'root uuid': uuid }) }],
  ['image.install_bootloader', succeeds],
  ['standby.sync', succeeds],
  ['system.lockdown', succeeds],
  ['standby.power_off', { run: (computer) => computer.shutDown() }],
  [
    'log.collect_system_logs',
    // These zeros are a tar file with nothing in it.
    { run: () => ({ system_logs: gzipSync(Buffer.alloc(1024)).toString('base64') }) },
  ],
]);
