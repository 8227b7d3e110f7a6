import {
  Anchor,
  Badge,
  Button,
  CopyButton,
  Group,
  Paper,
  Table,
  Tabs,
  Text,
  Title,
} from '@mantine/core';
import { useDocumentTitle } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { Link, useLocation, useSearchParams } from 'wouter';
import { type FleetRef, keyOf } from '@softmetal/contracts';

export const paths = {
  host: (name: string) => `/hosts/${name}`,
  machine: (ref: FleetRef) => `/machines/${keyOf(ref)}`,
  fleet: (ref: FleetRef) => `/fleets/${keyOf(ref)}`,
};

export function To({ href, children }: { href: string; children: ReactNode }) {
  return (
    <Anchor component={Link} href={href} inherit>
      {children}
    </Anchor>
  );
}

/** Keeps a view's settings in its URL. */
export function useQuery(): [URLSearchParams, (changes: Record<string, string | null>) => void] {
  const [query, setQuery] = useSearchParams();
  const change = (changes: Record<string, string | null>): void => {
    const all = Object.entries({ ...Object.fromEntries(query), ...changes });
    setQuery(new URLSearchParams(all.flatMap(([name, value]) => (value ? [[name, value]] : []))), {
      replace: true,
    });
  };
  return [query, change];
}

export function Heading({
  title,
  badges,
  children,
}: {
  title: string;
  badges?: ReactNode;
  children?: ReactNode;
}) {
  useDocumentTitle(`${title} · softmetal`);
  return (
    <Group justify="space-between" mb="md">
      <Group gap="xs">
        <Title order={1} size="h2" mr={4} className="wrapping">
          {title}
        </Title>
        {badges}
      </Group>
      <Group gap="xs">{children}</Group>
    </Group>
  );
}

export function Panel({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}) {
  return (
    <Paper withBorder p="md" component="section" aria-label={title} miw={0}>
      <Group justify="space-between" mb="sm">
        <Title order={2} size="h5">
          {title}
        </Title>
        {aside}
      </Group>
      {children}
    </Paper>
  );
}

export const Quiet = ({ children }: { children: ReactNode }) => (
  <Text size="sm" c="dimmed">
    {children}
  </Text>
);

export function Missing({ children }: { children: ReactNode }) {
  return (
    <>
      <Heading title="Not found" />
      <Text>{children}</Text>
    </>
  );
}

/** Each state has a sign and a word besides its colour. */
const LOOKS: [RegExp, sign: string, colour: string][] = [
  [/^Ready$/, '✓', 'teal'],
  [/^On$/, '●', 'green'],
  [/^Off$/, '○', 'gray'],
  [/^(Failed|NotReady|Silent|Unknown)$/, '✕', 'red'],
  [/^(Waiting|Unplaced|Recovered|Cordoned|Fault|Link down)$/, '!', 'orange'],
  [/^(Simulated|Retired|Kubernetes)$/, '◇', 'gray'],
];

export function State({ is }: { is: string | false | undefined }) {
  if (!is) return null;
  const [, sign, colour] = LOOKS.find(([pattern]) => pattern.test(is)) ?? [null, '…', 'blue'];
  return (
    <Badge
      variant="light"
      color={colour}
      tt="none"
      miw="max-content"
      leftSection={<span aria-hidden>{sign}</span>}
    >
      {is}
    </Badge>
  );
}

export function Copy({ value, what }: { value: string; what: string }) {
  return (
    <CopyButton value={value}>
      {({ copy, copied }) => (
        <Button size="compact-xs" variant="subtle" onClick={copy} aria-label={`Copy ${what}`}>
          {copied ? 'Copied' : 'Copy'}
        </Button>
      )}
    </CopyButton>
  );
}

/** A table with a column for each title. It scrolls sideways in a narrow window. */
export function Rows({
  head,
  rows,
  none,
}: {
  head?: string[];
  rows: ReactNode[][];
  none?: string;
}) {
  if (rows.length === 0) return <Quiet>{none}</Quiet>;
  return (
    <Table.ScrollContainer minWidth={0} type="native">
      <Table verticalSpacing={6}>
        {head && (
          <Table.Thead>
            <Table.Tr>
              {head.map((title) => (
                <Table.Th key={title}>{title}</Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
        )}
        <Table.Tbody>
          {rows.map((cells, row) => (
            <Table.Tr key={row}>
              {cells.map((cell, column) => (
                <Table.Td key={column}>{cell}</Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}

/** Tabs that each have a URL below `base`. The first is `base` itself. */
export function Views({
  base,
  tab,
  views,
}: {
  base: string;
  tab?: string;
  views: Record<string, ReactNode>;
}) {
  const [, navigate] = useLocation();
  const names = Object.keys(views);
  const current = names.find((name) => name.toLowerCase() === tab) ?? names[0];
  return (
    <Tabs
      value={current}
      keepMounted={false}
      onChange={(name) =>
        navigate(name === names[0] ? base : `${base}/${name?.toLowerCase() ?? ''}`)
      }
    >
      <Tabs.List mb="md">
        {names.map((name) => (
          <Tabs.Tab key={name} value={name}>
            {name}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {names.map((name) => (
        <Tabs.Panel key={name} value={name}>
          {name === current && views[name]}
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}

export const timeOf = (time = ''): string => new Date(time).toLocaleString('sv');

export function sizeOf(sizeMiB: number): string {
  const [unit, size] =
    sizeMiB >= 2 ** 20
      ? ['TiB', sizeMiB / 2 ** 20]
      : sizeMiB >= 1024
        ? ['GiB', sizeMiB / 1024]
        : ['MiB', sizeMiB];
  return `${size.toLocaleString('en', { maximumFractionDigits: 1 })} ${unit}`;
}

export const sum = (amounts: number[]): number => amounts.reduce((a, b) => a + b, 0);
