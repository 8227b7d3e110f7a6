import { Group, Pagination, Paper, SimpleGrid, TextInput, Title } from '@mantine/core';
import { compareNames, type HostView, isSimulated } from '@softmetal/contracts';
import { useCluster } from '../cluster/cluster';
import { count } from '../parts/actions';
import { Heading, paths, Quiet, State, To, useQuery } from '../parts/layout';
import { NumaMap } from './numa-map';

const PAGE_SIZE = 8;

export const HostStates = ({ host }: { host: HostView }) => (
  <>
    <State is={host.phase} />
    <State is={host.cordoned && 'Cordoned'} />
    <State is={isSimulated(host) && 'Simulated'} />
  </>
);

export const labelsOf = ({ labels }: { labels: Record<string, string> }): string[] =>
  Object.entries(labels).map((pair) => pair.join('='));

export function HostCards({ hosts }: { hosts: HostView[] }) {
  return (
    <SimpleGrid cols={{ base: 1, md: 2 }}>
      {hosts.map((host) => (
        <Paper key={host.name} withBorder p="md" component="section" aria-label={host.name} miw={0}>
          <Group gap="xs" mb="sm">
            <Title order={3} size="h5">
              <To href={paths.host(host.name)}>{host.name}</To>
            </Title>
            <HostStates host={host} />
            <Quiet>{host.unavailable ?? count(host.machines, 'machine')}</Quiet>
          </Group>
          <NumaMap host={host} />
        </Paper>
      ))}
    </SimpleGrid>
  );
}

export function HostsPage() {
  const [query, change] = useQuery();
  const search = query.get('q') ?? '';
  const hosts = [...useCluster().host.values()]
    .filter((host) =>
      [host.name, host.phase, ...labelsOf(host)]
        .join(' ')
        .toLowerCase()
        .includes(search.trim().toLowerCase()),
    )
    .sort((a, b) => compareNames(a.name, b.name));
  const pages = Math.ceil(hosts.length / PAGE_SIZE);
  const page = Math.max(Math.min(Number(query.get('page')) || 1, pages), 1);
  return (
    <>
      <Heading title="Hosts" badges={<Quiet>{count(hosts.length, 'host')}</Quiet>}>
        <TextInput
          type="search"
          aria-label="Search hosts"
          placeholder="Name, phase or label"
          value={search}
          onChange={({ target }) => change({ q: target.value, page: null })}
        />
      </Heading>
      <HostCards hosts={hosts.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)} />
      <Pagination
        mt="md"
        total={pages}
        value={page}
        onChange={(to) => change({ page: String(to) })}
        withControls={false}
        hideWithOnePage
      />
    </>
  );
}
