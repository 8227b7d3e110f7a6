import { Command } from 'commander';
import { flag, flags, hostOrAddress, parsedBy } from '@softmetal/command-line';
import { DASHBOARD_PORT, MiB, scalars } from '@softmetal/contracts';

/** docs/concepts/dashboard.md states these. */
export const LIMITS = {
  bodyBytes: MiB,
  backupBytes: 128 * MiB,
  requestMs: 60_000,
  connections: 512,
  /** Watches, consoles and screens together. */
  streams: 128,
  frameBytes: 64 * 1024,
};

/** The dashboard's flags. This is a class so that providers can inject it. */
export abstract class Settings {
  abstract stateDir: string;
  abstract natsUrl?: string;
  abstract dashboardBind: string;
  abstract dashboardPort: number;
  abstract allowedHosts?: string[];
  abstract tokenFile?: string;
  abstract readOnlyTokenFile?: string;
  abstract sslCertificate?: string;
  abstract sslKey?: string;
}

export const program = new Command('dashboard')
  .description('Serves the dashboard and the HTTP API.')
  .addOption(flags.stateDir())
  .addOption(flags.natsUrl())
  .addOption(flags.dashboardBind().default('127.0.0.1'))
  .addOption(
    flag('--dashboard-port <port>', 'the port of the pages and the API')
      .argParser(parsedBy(scalars.port))
      .default(DASHBOARD_PORT),
  )
  .addOption(
    flag(
      '--allowed-hosts <list>',
      "the names that clients may use, besides addresses, localhost and this machine's",
    ).argParser((list) => list.split(',').filter(Boolean).map(hostOrAddress)),
  )
  .addOption(flag('--token-file <file>', 'the token (default: one made in the state folder)'))
  .addOption(flag('--read-only-token-file <file>', 'the same for the token that only reads'))
  .addOption(flags.sslCertificate('the dashboard', 'none on loopback, else a self-signed one'))
  .addOption(flags.sslKey());
