import { readFile } from 'node:fs/promises';
import { Argument, Command } from 'commander';
import {
  accountsFor,
  eventConsumerOf,
  type Holder,
  MAIN_ACCOUNT,
  natsUrlsOf,
  userOf,
} from '@softmetal/bus';
import { bmcAddressOf, flags, isLoopback, parsedBy } from '@softmetal/command-line';
import { scalars, urlHost } from '@softmetal/contracts';
import { readClusterKey } from '@softmetal/credentials';
import { UsageError } from '@softmetal/errors';
import { clusterKeyPath, findNatsUrl } from '@softmetal/state-folder';
import { addClientFlags, type ClientFlags } from '../client/client';
import { requireWriteAccess } from '../client/installation';
import { type OutputFlags, printResult, resultOption } from '../output/format';
import { table } from '../output/table';
import { print, progress, warn } from '../output/terminal';
import { requestReload } from '../up/control';
import { runsNats } from '../up/nats';
import { savedSettings, type UpSettings } from '../up/settings';
import { simulatedHosts } from '../up/simulated-hosts';
import { findUser, listUsers, newPassword, newUser, removeUser, saveUser } from '../up/users';

interface IssueFlags extends ClientFlags {
  clusterKeyFile?: string;
  simulate?: string;
}

/** `servers` are the operator's URLs, whose login is replaced. */
async function describeCredential(
  holder: Holder,
  password: string,
  servers: URL[],
  where: IssueFlags,
): Promise<string> {
  const user = userOf(holder);
  const url = servers
    .map(({ protocol, host }) => `${protocol}//${user}:${password}@${host}`)
    .join();
  const caFile = servers.map(({ searchParams }) => searchParams.get('ca')).find(Boolean);
  const ca = caFile ? await readFile(caFile, 'utf8') : undefined;
  const rest =
    holder.kind === 'host'
      ? { cluster: (await readClusterKey(clusterKeyPath(where))).id }
      : { user, password, consumer: eventConsumerOf(holder.name) };
  return JSON.stringify({ format: 1, ...holder, url, ...rest, ca }, undefined, 2);
}

async function settingsOfUp({ stateDir, natsUrl }: ClientFlags): Promise<UpSettings> {
  if (natsUrl === undefined) requireWriteAccess(stateDir);
  const settings = natsUrl === undefined && runsNats(stateDir) && (await savedSettings(stateDir));
  if (settings) return settings;
  throw new UsageError(
    natsUrl === undefined
      ? `"softmetal up" has not run in ${stateDir}, so it holds no credentials`
      : '--nats-url: the users of an outside NATS server are in its own configuration',
  );
}

/** Two credentials for one host would let each act as the other. */
async function refuseTakenHosts(holder: Holder, settings: UpSettings): Promise<void> {
  const { hostName, simulate, stateDir } = settings;
  const hostsOf = ({ name, hosts }: Holder): string[] => hosts ?? [name];
  const wanted = new Set(hostsOf(holder));
  const own = simulate
    ? (await simulatedHosts(simulate, hostName)).map(({ name }) => name)
    : [hostName];
  const here = own.find((name) => wanted.has(name));
  if (here) throw new UsageError(`${here} is the name of this host, which needs no credential`);
  for (const other of await listUsers(stateDir)) {
    const isOther = other.kind === 'host' && other.name !== holder.name;
    const taken = isOther && hostsOf(other).find((name) => wanted.has(name));
    if (taken)
      throw new UsageError(
        `the credential ${other.name} is for ${taken} already: choose another name`,
      );
  }
}

async function issueUnderUp(holder: Holder, where: IssueFlags): Promise<void> {
  const { kind, name } = holder;
  const { stateDir } = where;
  const settings = await settingsOfUp(where);
  if (kind === 'host') await refuseTakenHosts(holder, settings);
  if (kind === 'host' && !holder.hosts && isLoopback(settings.bind)) {
    throw new UsageError(
      'NATS listens on loopback, where no other host can reach it: ' +
        'run "softmetal down", and then "softmetal up --bind ADDRESS"',
    );
  }
  if (await findUser(stateDir, holder)) {
    throw new UsageError(`${kind} ${name} has a credential already: revoke it first`);
  }
  const servers = natsUrlsOf(await findNatsUrl(where));
  for (const server of servers) server.hostname = urlHost(bmcAddressOf(settings));
  const password = newPassword();
  const text = await describeCredential(holder, password, servers, where);

  await saveUser(stateDir, await newUser(holder, password));
  const isRunning = await requestReload(stateDir).catch(async (error: unknown) => {
    await removeUser(stateDir, holder);
    throw error;
  });
  if (!isRunning) warn('softmetal is not running: the credential works from the next "up"');
  print(text);
}

async function issueForOutside(holder: Holder, where: IssueFlags): Promise<void> {
  const servers = natsUrlsOf(await findNatsUrl(where));
  const password = newPassword();
  print(await describeCredential(holder, password, servers, where));
  if (servers.some(({ searchParams }) => searchParams.has('cert'))) {
    warn('the credential holds no client certificate, and yours is not passed on');
  }
  progress(
    'It works once the NATS server has this in its "accounts". Add the exports and imports under ' +
      `${MAIN_ACCOUNT} to those of the account that the scheduler uses, which must have that name.`,
  );
  progress(JSON.stringify(accountsFor([await newUser(holder, password)]), undefined, 2));
}

function holderCommand(verb: string, description: string): Command {
  return addClientFlags(new Command(verb).description(description))
    .addArgument(new Argument('<kind>').choices(['host', 'publisher']))
    .addArgument(new Argument('<name>').argParser(parsedBy(scalars.dnsName)));
}

const issue = holderCommand('issue', 'print a new credential; its password is not kept')
  .addOption(flags.clusterKeyFile())
  .addOption(
    flags.simulate('make it for the hosts that "join --simulate" will run with the same value'),
  )
  .action(async (kind: Holder['kind'], name: string, where: IssueFlags) => {
    const { simulate, natsUrl } = where;
    if (simulate && kind !== 'host') throw new UsageError('--simulate is only for the kind host');
    const hosts = simulate ? await simulatedHosts(simulate, name, { isJoining: true }) : undefined;
    const holder = { kind, name, hosts: hosts?.map((host) => host.name) };
    await (natsUrl === undefined ? issueUnderUp : issueForOutside)(holder, where);
  });

const revoke = holderCommand('revoke', 'end a credential, and its connections').action(
  async (kind: Holder['kind'], name: string, where: ClientFlags) => {
    const { stateDir } = await settingsOfUp(where);
    const user = await findUser(stateDir, { kind, name });
    if (!user) throw new Error(`${kind} ${name} has no credential`);
    await removeUser(stateDir, user);
    await requestReload(stateDir).catch(async (error: unknown) => {
      await saveUser(stateDir, user);
      throw error;
    });
    print(`credential of ${kind} ${name} revoked`);
  },
);

const list = addClientFlags(new Command('list').description('list the credentials in force'))
  .addOption(resultOption())
  .action(async (options: ClientFlags & OutputFlags) => {
    const users = await listUsers((await settingsOfUp(options)).stateDir);
    const items = users.map(({ kind, name, issuedAt }) => ({ kind, name, issuedAt }));
    printResult({ items }, options, () =>
      table(items, [
        { title: 'KIND', value: ({ kind }) => kind },
        { title: 'NAME', value: ({ name }) => name },
        { title: 'ISSUED', value: ({ issuedAt }) => issuedAt },
      ]),
    );
  });

export const credential = new Command('credential')
  .addCommand(issue)
  .addCommand(list)
  .addCommand(revoke);
