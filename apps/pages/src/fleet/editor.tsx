import { yaml } from '@codemirror/lang-yaml';
import { lintGutter, setDiagnostics } from '@codemirror/lint';
import { Alert, Grid, Paper, Stack, useComputedColorScheme } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import CodeMirror, { EditorView } from '@uiw/react-codemirror';
import { useEffect, useState } from 'react';
import { useLocation } from 'wouter';
import { stringify } from 'yaml';
import { type ApiReply, displayName, type FleetView, type HttpProblem } from '@softmetal/contracts';
import { ApiError, request, useLoaded } from '../cluster/api';
import { useCluster } from '../cluster/cluster';
import { useSession } from '../cluster/session';
import { Action, confirm, count, namesOf } from '../parts/actions';
import { Panel, paths, Quiet, Rows, To } from '../parts/layout';

const firstFleet = (name: string, subnet: number) => `apiVersion: softmetal.dev/v1
kind: Fleet
metadata:
  name: ${name}
spec:
  networks:
    - name: pxe
      subnet: 192.168.${subnet}.0/24
  machineSets:
    - name: worker
      replicas: 2
      vcpus: 1
      memory: 512Mi
      vnc: true # a screen, which these pages show
      disks:
        - size: 1Gi
      interfaces:
        - { name: eth0, network: pxe }
`;

const EXTENSIONS = [
  yaml(),
  lintGutter(),
  EditorView.contentAttributes.of({ 'aria-label': "The fleet's file" }),
];
const PAUSE_MS = 400;
const MAX_LISTED = 50;

type Preview = ApiReply<'fleet.preview'> & { warnings: string[] };
type Checked = { text: string; preview?: Preview; problems: HttpProblem[] };

const post = <T,>(query: string, body: string, signal?: AbortSignal) =>
  request<T>(`/fleets${query}`, { method: 'POST', body, signal });

async function check(text: string, signal?: AbortSignal): Promise<Checked> {
  try {
    return { text, preview: await post<Preview>('?dryRun=true', text, signal), problems: [] };
  } catch (error) {
    if (!(error instanceof ApiError) || !['Invalid', 'Refused'].includes(error.failure.code))
      throw error;
    return { text, problems: error.failure.problems ?? [{ field: '', message: error.message }] };
  }
}

function PreviewList({ preview }: { preview: Preview }) {
  const on = (host: string) => <To href={paths.host(host)}>{host}</To>;
  const rows = [
    ...preview.removed.map((each) => [
      '− Remove',
      displayName(each),
      <>from {on(each.host)}, with its disks</>,
    ]),
    ...preview.unplaced.map((each) => ['! No room', displayName(each), each.message]),
    ...preview.changed.map((each) => [
      '~ Change',
      displayName(each),
      each.changes.join(', ') + (each.needsRestart ? ', at its next start' : ''),
    ]),
    ...preview.added.map((each) => ['+ Add', displayName(each), <>on {on(each.host)}</>]),
  ];
  const more = Math.max(rows.length - MAX_LISTED, 0) + preview.omitted;
  return (
    <Stack gap="xs">
      {preview.warnings.map((warning) => (
        <Alert key={warning} color="orange" p="xs">
          {warning}
        </Alert>
      ))}
      <Rows
        rows={rows.slice(0, MAX_LISTED)}
        none={preview.differs ? 'No machine would change.' : 'Nothing would change.'}
      />
      {more > 0 && <Quiet>And {more} more.</Quiet>}
    </Stack>
  );
}

export function Editor({ fleet }: { fleet?: FleetView }) {
  const [, navigate] = useLocation();
  const { fleet: fleets } = useCluster();
  const isLocked = useSession().readOnly || fleet?.status.owner !== undefined;
  const textOf = ({ status, ...manifest }: FleetView) => stringify(manifest);
  const [template] = useState(() =>
    firstFleet(fleets.size === 0 ? 'lab' : `lab${fleets.size + 1}`, 111 + (fleets.size % 100)),
  );
  // Until the user types, the text follows the stored fleet.
  const [draft, setDraft] = useState<{ text: string; generation?: number }>();
  const text = draft?.text ?? (fleet ? textOf(fleet) : template);
  const [settled] = useDebouncedValue(text, PAUSE_MS);
  const { data: checked, error } = useLoaded(
    (signal) => (isLocked ? undefined : check(settled, signal)),
    [settled, isLocked, fleet?.status.generation],
  );

  const [view, setView] = useState<EditorView>();
  useEffect(() => {
    if (!view || checked?.text !== view.state.doc.toString()) return;
    const { doc } = view.state;
    const marks = checked.problems.map(({ line = 1, column = 1, message }) => {
      const { from, to } = doc.line(Math.min(line, doc.lines));
      return { from: Math.min(from + column - 1, to), to, message, severity: 'error' as const };
    });
    view.dispatch(setDiagnostics(view.state, marks));
  }, [view, checked]);

  async function apply(): Promise<string | undefined> {
    // The preview on the page may be older than the text, or than the cluster.
    const { removed, omitted } = await post<Preview>('?dryRun=true', text);
    const loss = {
      action: `Remove ${omitted > 0 ? 'at least ' : ''}${count(removed.length, 'machine')}`,
      text: `Applying this removes these machines, disks and all: ${namesOf(removed)}. It cannot be undone.`,
    };
    if (removed.length > 0 && !(await confirm(loss))) return undefined;
    const [applied] = (await post<ApiReply<'fleet.apply'>>('', text)).fleets;
    if (applied) navigate(paths.fleet(applied));
    return applied && `The fleet ${displayName(applied)} is ${applied.result}.`;
  }

  const problems = checked?.problems ?? [];
  return (
    <Grid>
      <Grid.Col span={{ base: 12, md: isLocked ? 12 : 7 }}>
        {draft && draft.generation !== fleet?.status.generation && (
          <Alert color="orange" mb="sm" title="Somebody has changed this fleet since you began">
            Applying your text would undo that change. Reload the page to start from theirs.
          </Alert>
        )}
        <Paper withBorder className="editor">
          <CodeMirror
            value={text}
            onChange={(typed) =>
              setDraft({ text: typed, generation: draft?.generation ?? fleet?.status.generation })
            }
            onCreateEditor={setView}
            extensions={EXTENSIONS}
            theme={useComputedColorScheme()}
            readOnly={isLocked}
            indentWithTab={false}
            minHeight="360px"
            maxHeight="65vh"
          />
        </Paper>
      </Grid.Col>
      {!isLocked && (
        <Grid.Col span={{ base: 12, md: 5 }}>
          <Panel
            title={
              problems.length > 0 ? count(problems.length, 'problem') : 'What applying would do'
            }
            aside={
              <Action variant="filled" disabled={problems.length > 0} run={apply}>
                Apply
              </Action>
            }
          >
            <div aria-live="polite" className="wrapping">
              {error !== undefined && <Alert color="red">{error}</Alert>}
              {checked?.preview ? (
                <PreviewList preview={checked.preview} />
              ) : (
                <Rows
                  rows={problems.map(({ line, field, message }) => [
                    line && `Line\u00a0${line}`,
                    [field, message].filter(Boolean).join(': '),
                  ])}
                  none="Checking…"
                />
              )}
            </div>
          </Panel>
        </Grid.Col>
      )}
    </Grid>
  );
}
