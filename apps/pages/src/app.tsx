import {
  Alert,
  AppShell,
  Badge,
  Button,
  Center,
  Container,
  Group,
  Image,
  Loader,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from '@mantine/core';
import { lazy, Suspense, useEffect } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { useCluster, watchCluster } from './cluster/cluster';
import { logOut, useSession } from './cluster/session';
import { HostPage } from './hosts/host-page';
import { HostsPage } from './hosts/hosts-page';
import { LoginPage } from './login-page';
import { MachinePage } from './machine/machine-page';
import { MachinesPage } from './machines/machines-page';
import { OverviewPage } from './overview/overview-page';
import { Confirmation, Notices } from './parts/actions';
import { Missing } from './parts/layout';

const FleetPage = lazy(() => import('./fleet/fleet-page'));

const SECTIONS = [
  ['Overview', '/', /^\/($|fleets)/],
  ['Hosts', '/hosts', /^\/hosts/],
  ['Machines', '/machines', /^\/machines/],
] as const;

function Header() {
  const [location] = useLocation();
  const { readOnly } = useSession();
  const { toggleColorScheme } = useMantineColorScheme();
  const otherScheme = useComputedColorScheme() === 'dark' ? 'Light' : 'Dark';
  return (
    <Container size="xl" h="100%" px={{ base: 4, xs: 'md' }}>
      <Group h="100%" justify="space-between" gap={0} wrap="nowrap">
        <Group gap={2} wrap="nowrap" component="nav">
          <Image src="/icon.svg" w={26} h={26} alt="" visibleFrom="xs" />
          <Text fw={700} size="lg" ml={6} mr="lg" visibleFrom="sm">
            softmetal
          </Text>
          {SECTIONS.map(([name, href, pattern]) => (
            <Button
              key={name}
              component={Link}
              href={href}
              size="compact-sm"
              h={32}
              variant={pattern.test(location) ? 'light' : 'subtle'}
              color={pattern.test(location) ? undefined : 'gray'}
              aria-current={pattern.test(location) ? 'page' : undefined}
            >
              {name}
            </Button>
          ))}
        </Group>
        <Group gap={0} wrap="nowrap">
          {readOnly && (
            <Badge variant="default" visibleFrom="xs">
              Read-only
            </Badge>
          )}
          <Button size="compact-xs" variant="subtle" color="gray" onClick={toggleColorScheme}>
            {otherScheme}
          </Button>
          <Button size="compact-xs" variant="subtle" color="gray" onClick={logOut}>
            Log out
          </Button>
        </Group>
      </Group>
    </Container>
  );
}

const loading = (
  <Center h={300}>
    <Loader aria-label="Loading" />
  </Center>
);

function Views() {
  const { connection, status } = useCluster();
  const problem = status.get('cluster')?.problem;
  useEffect(watchCluster, []);
  return (
    <Container size="xl" py="lg">
      {connection === 'lost' && (
        <Alert color="red" title="The connection is lost" mb="md">
          What you see may be out of date. Trying again…
        </Alert>
      )}
      {connection !== 'lost' && problem !== undefined && (
        <Alert color="orange" title="The cluster needs attention" mb="md">
          {problem}
        </Alert>
      )}
      {connection === 'opening' ? (
        loading
      ) : (
        <Suspense fallback={loading}>
          <Switch>
            <Route path="/" component={OverviewPage} />
            <Route path="/hosts" component={HostsPage} />
            <Route path="/hosts/:name">{({ name }) => <HostPage key={name} name={name} />}</Route>
            <Route path="/machines" component={MachinesPage} />
            <Route path="/machines/:namespace/:name/:tab?">
              {(params) => <MachinePage key={`${params.namespace}/${params.name}`} {...params} />}
            </Route>
            <Route path="/fleets/new">{() => <FleetPage />}</Route>
            <Route path="/fleets/:namespace/:name/:tab?">
              {({ namespace, name, tab }) => (
                <FleetPage key={`${namespace}/${name}`} fleetRef={{ namespace, name }} tab={tab} />
              )}
            </Route>
            <Route>{() => <Missing>There is no such page.</Missing>}</Route>
          </Switch>
        </Suspense>
      )}
    </Container>
  );
}

export function App() {
  const { token } = useSession();
  if (token === undefined) return <LoginPage />;
  return (
    <AppShell header={{ height: 52 }}>
      <AppShell.Header>
        <Header />
      </AppShell.Header>
      <AppShell.Main>
        <Views key={token} />
      </AppShell.Main>
      <Notices />
      <Confirmation />
    </AppShell>
  );
}
