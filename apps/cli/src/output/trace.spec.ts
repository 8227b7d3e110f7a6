import { growingTable } from './table';
import { folding, inTimeOrder, traceColumns } from './trace';

const time = '2026-01-02T03:04:05.678Z';
const common = { time, protocol: 'redfish', client: '10.0.0.9', user: 'ann', durationMs: 2 };
const read = (request, more = {}) => ({ ...common, request, status: 200, isRead: true, ...more });
const [a, b] = [read('GET /a'), read('GET /b')];
const change = { ...common, request: 'POST /c', status: 204, isRead: false };
const event = { time, message: 'Power is on' };

const requestsIn = (rows) => rows.map(traceColumns.at(-1).value);

test.each([
  ['repeats of a poll', [a, a, a], ['GET /a (x3)']],
  ['a poll of several resources', [a, b, a, b, a], ['GET /a (x3)', 'GET /b (x2)']],
  ['polls around a change', [a, a, change, a], ['GET /a (x2)', 'POST /c', 'GET /a']],
  ['polls around an event', [a, event, a, a], ['GET /a', '=> Power is on', 'GET /a (x2)']],
  ['repeats of a change', [change, change], ['POST /c', 'POST /c']],
])('folding %s', (_, rows, lines) => {
  expect(requestsIn(folding()(rows))).toEqual(lines);
});

test.each([
  { client: '10.0.0.8' },
  { user: 'bob' },
  { status: 503 },
  { fault: 'delay of 1s on read' },
  { quirks: ['dvd-only'] },
])('a read that differs by %j has a line of its own', (difference) => {
  const other = read('GET /a', difference);
  expect(folding()([a, other, a])).toEqual([{ ...a, repeats: 1 }, other]);
});

test('a follower is shown a poll once, until something else happens', () => {
  const fold = folding();
  const batches = [[a], [a, a], [change, a]].map((rows) => requestsIn(fold(rows)));
  expect(batches).toEqual([['GET /a'], [], ['POST /c', 'GET /a']]);
});

test("the table has each protocol's answers, and the events between the requests", () => {
  const at = (second) => ({ time: time.replace(':05.', `:0${second}.`) });
  const ipmi = { ...change, protocol: 'ipmi', request: 'Chassis Control', body: { action: 'on' } };
  const items = [
    { ...ipmi, ...at(1), status: 0xc0, fault: '503 on power' },
    { ...ipmi, ...at(2), status: 0 },
    { ...a, ...at(4), status: undefined, fault: 'drop on read' },
    { ...b, ...at(5), quirks: ['dvd-only'] },
  ];
  const rows = inTimeOrder({ items, events: [{ ...event, ...at(3) }] });
  expect(growingTable(traceColumns)(rows).split('\n')).toEqual([
    'TIME           PROTOCOL  CLIENT    USER  ANSWER  MS  REQUEST',
    '03:04:01.678Z  ipmi      10.0.0.9  ann   0xc0    2   Chassis Control {"action":"on"} [fault: 503 on power]',
    '03:04:02.678Z  ipmi      10.0.0.9  ann   ok      2   Chassis Control {"action":"on"}',
    '03:04:03.678Z  -         -         -     -       -   => Power is on',
    '03:04:04.678Z  redfish   10.0.0.9  ann   none    2   GET /a [fault: drop on read]',
    '03:04:05.678Z  redfish   10.0.0.9  ann   200     2   GET /b [quirk: dvd-only]',
  ]);
});
