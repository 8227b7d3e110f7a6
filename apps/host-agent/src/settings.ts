import { join } from 'node:path';
import type { InjectionToken, Provider } from '@nestjs/common';
import { Command, type Option } from 'commander';
import type { LimitFunction } from 'p-limit';
import { flag, flags, parsedBy } from '@softmetal/command-line';
import { mebibytes, scalars } from '@softmetal/contracts';

/** The agent's flags. This is a class so that providers can inject it. */
export abstract class Settings {
  abstract stateDir: string;
  abstract natsUrl?: string;
  abstract clusterKeyFile?: string;
  abstract libvirtUri: string;
  abstract hostName: string;
  abstract labels: Record<string, string>;
  abstract accel: 'auto' | 'kvm' | 'tcg';
  abstract bind: string;
  abstract bmcAddress?: string;
  abstract overlayAddress?: string;
  abstract redfishPort: number;
  abstract poolDir: string;
  abstract reservedMemory: string;
  abstract diskOvercommit: number;
  /** In MiB. */
  abstract machineOverhead?: number;
  abstract excludeVfs?: string;
  abstract sysfsRoot: string;
  abstract netSysctlDir: string;
  /** A number of hosts, or the path of a hosts file. */
  abstract simulate?: string;
  /** Each simulated host has a folder of its own. */
  abstract agentDir?: string;
}

/** How often an agent acts, which differs between a real host and a simulated one. */
export abstract class Pace {
  /** This is also how long a change that the backend does not announce can go unnoticed. */
  abstract passPeriodMs: number;
  abstract passPauseMs: number;
  abstract selfTests: LimitFunction;
  /** If thousands of hosts reported at once on one connection, most reports would time out. */
  abstract reports: LimitFunction;
  /** Whether the process has many hosts, and sends one heartbeat for all of them. */
  abstract isShared: boolean;
}

export const fromSettings = (
  provide: InjectionToken,
  useFactory: (settings: Settings) => unknown,
): Provider => ({ provide, inject: [Settings], useFactory });

export const agentFolder = ({ stateDir, agentDir }: Settings): string =>
  agentDir ?? join(stateDir, 'agent');

/** The flags that describe the host's resources. The agent and `doctor` share them. */
export const hostFlags = (): Option[] => [
  flag('--pool-dir <dir>', "the folder of machines' disks")
    .argParser(parsedBy(scalars.absolutePath))
    .default('/var/lib/libvirt/images/softmetal'),
  flag('--reserved-memory <size>', 'memory kept for the host, spread over its cells')
    .argParser(parsedBy(scalars.size))
    .default('1Gi'),
  flag(
    '--machine-overhead <size>',
    "memory booked for each machine's QEMU, or 0 (default: 128Mi with KVM, else 320Mi)",
  ).argParser((size) => (size === '0' ? 0 : mebibytes(parsedBy(scalars.size)(size)))),
  flags.excludeVfs(),
  flag('--disk-overcommit <factor>', "how many times the pool's room disks may add up to")
    .argParser(parsedBy(scalars.integer(1, 1000)))
    .default(1),
  flag('--sysfs-root <dir>', 'where the inventory is read').default('/sys'),
];

export const program = new Command('host-agent')
  .description('Reports this host, and makes its libvirt match its placement.')
  .addOption(flags.stateDir())
  .addOption(flags.natsUrl())
  .addOption(flags.formerKeyFile())
  .addOption(flags.libvirtUri())
  .addOption(flags.simulate())
  .addOption(flags.hostName())
  .addOption(flags.labels().default({}))
  .addOption(flags.accel())
  .addOption(flags.bind())
  .addOption(flags.bmcAddress())
  .addOption(flags.overlayAddress())
  .addOption(flags.redfishPort())
  .addOption(
    flag('--net-sysctl-dir <dir>', 'a writable mount of /proc/sys/net, for a container').default(
      '/proc/sys/net',
    ),
  );
for (const option of hostFlags()) program.addOption(option);
