import { Button, Group, Paper, Progress, SimpleGrid, Stack, Text, Title } from '@mantine/core';
import { useMemo } from 'react';
import { Link } from 'wouter';
import {
  compareNames,
  describeFault,
  displayName,
  isSimulated,
  keyOf,
  mebibytes,
} from '@softmetal/contracts';
import { type Cluster, useCluster } from '../cluster/cluster';
import { useSession } from '../cluster/session';
import { HostCards } from '../hosts/hosts-page';
import { count } from '../parts/actions';
import { Heading, Panel, paths, Quiet, Rows, sizeOf, State, sum, To } from '../parts/layout';

const MAX_CONCERNS = 8;
const MAX_HOSTS = 4;

type Concern = [state: string, name: string, href: string, message: string | undefined];

/** The gravest come first. */
function concernsOf({ host, fleet, machine, unplaced }: Cluster): Concern[] {
  const machines = [...machine.values()];
  const about = (
    each: (typeof machines)[number],
    state: string,
    message = each.message,
  ): Concern => [state, displayName(each), paths.machine(each), message];
  return [
    ...[...host.values()]
      .filter(({ phase }) => phase === 'Silent' || phase === 'NotReady')
      .map(({ phase, name, unavailable }): Concern => [phase, name, paths.host(name), unavailable]),
    ...[...fleet.values()]
      .filter(({ status }) => ['Failed', 'Waiting', 'Recovered'].includes(status.phase))
      .map(({ metadata, status }): Concern => [
        status.phase,
        displayName(metadata),
        paths.fleet(metadata),
        status.message,
      ]),
    ...machines.filter(({ phase }) => phase === 'Failed').map((each) => about(each, 'Failed')),
    ...[...unplaced.values()].map((each): Concern => [
      'Unplaced',
      displayName(each),
      paths.machine(each),
      each.message,
    ]),
    ...machines
      .filter(({ faults }) => faults)
      .map((each) => about(each, 'Fault', each.faults?.map(describeFault).join(', '))),
    ...machines
      .filter(({ linksDown }) => linksDown)
      .map((each) => about(each, 'Link down', each.linksDown?.join(', '))),
  ];
}

function capacityOf({ host, fleet, machine }: Cluster) {
  const hosts = [...host.values()].filter(({ phase }) => phase !== 'Retired');
  const [machines, cells] = [[...machine.values()], hosts.flatMap((each) => each.cells)];
  const vcpusOf = new Map(
    [...fleet].flatMap(([key, { spec }]) =>
      spec.machineSets.map((set) => [`${key}/${set.name}`, set.vcpus]),
    ),
  );
  const pagesMiB = cells.flatMap(({ hugepages = {} }) =>
    Object.entries(hugepages).map(([size, pages]) => mebibytes(size) * pages),
  );
  const plain = (amount: number) => amount.toLocaleString('en');
  return [
    {
      title: 'Machines ready',
      used: machines.filter(({ phase }) => phase === 'Ready').length,
      total: machines.length,
      show: plain,
    },
    {
      title: 'vCPUs on host threads',
      used: sum(
        machines.map(
          ({ namespace, fleet: name, set }) =>
            vcpusOf.get(`${keyOf({ namespace, name })}/${set}`) ?? 0,
        ),
      ),
      total: sum(cells.map(({ cores }) => cores.flat().length)),
      show: plain,
    },
    {
      title: 'Memory',
      used: sum(machines.map(({ memoryMiB }) => memoryMiB)),
      total: sum(cells.map(({ memoryMiB }) => memoryMiB)) + sum(pagesMiB),
      show: sizeOf,
    },
    {
      title: 'SR-IOV VFs',
      used: sum(machines.map(({ vfs }) => vfs.length)),
      total: sum(hosts.map(({ vfs }) => vfs.length)),
      show: plain,
    },
  ];
}

export function OverviewPage() {
  const cluster = useCluster();
  const { readOnly } = useSession();
  const [concerns, capacity] = useMemo(() => [concernsOf(cluster), capacityOf(cluster)], [cluster]);
  const fleets = [...cluster.fleet]
    .sort(([a], [b]) => compareNames(a, b))
    .map(([, fleet]) => fleet);
  const hosts = [...cluster.host.values()].sort((a, b) => compareNames(a.name, b.name));
  const simulated = hosts.filter(isSimulated).length;
  const newFleet = (text: string) =>
    !readOnly && (
      <Button component={Link} href="/fleets/new" size="xs">
        {text}
      </Button>
    );
  return (
    <>
      <Heading title="Overview">{fleets.length > 0 && newFleet('New fleet')}</Heading>
      <Stack>
        {concerns.length > 0 && (
          <Panel
            title="Needs attention"
            aside={
              concerns.length > MAX_CONCERNS && (
                <Quiet>{`${MAX_CONCERNS} of ${concerns.length}`}</Quiet>
              )
            }
          >
            <Rows
              rows={concerns
                .slice(0, MAX_CONCERNS)
                .map(([state, name, href, message]) => [
                  <State is={state} />,
                  <To href={href}>{name}</To>,
                  message,
                ])}
            />
          </Panel>
        )}
        <SimpleGrid cols={{ base: 2, md: 4 }}>
          {capacity.map(({ title, used, total, show }) => (
            <Paper key={title} withBorder p="md">
              <Quiet>{title}</Quiet>
              <Group gap={6} align="baseline" mb={8}>
                <Text fz={26} fw={700} lh={1.3}>
                  {show(used)}
                </Text>
                <Quiet>of {show(total)}</Quiet>
              </Group>
              <Progress
                value={total && Math.min((100 * used) / total, 100)}
                size="sm"
                aria-label={title}
              />
            </Paper>
          ))}
        </SimpleGrid>
        <Panel title="Fleets">
          {fleets.length === 0 ? (
            <Stack align="start" gap="sm">
              <Text size="sm">
                There is no fleet yet. A fleet is a short file that says which machines you want.
              </Text>
              {newFleet('Create a first fleet')}
            </Stack>
          ) : (
            <Rows
              head={['Name', 'Phase', 'Ready', 'Message']}
              rows={fleets.map(({ metadata, status }) => [
                <To href={paths.fleet(metadata)}>{displayName(metadata)}</To>,
                <Group gap={4}>
                  <State is={status.phase} />
                  <State is={status.owner && 'Kubernetes'} />
                </Group>,
                `${status.ready} of ${status.desired}`,
                status.message,
              ])}
            />
          )}
        </Panel>
        <Group justify="space-between">
          <Title order={2} size="h5">
            {count(hosts.length, 'host')}
            {simulated > 0 && `, ${simulated} simulated`}
          </Title>
          {hosts.length > MAX_HOSTS && <To href="/hosts">All hosts</To>}
        </Group>
        <HostCards hosts={hosts.slice(0, MAX_HOSTS)} />
      </Stack>
    </>
  );
}
