import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { insist } from '../measure';
import { AUTHORIZATION } from './redfish-client';

const CONNECTIONS = 16;

/** Asks for the paths in turn, and prints the totals. */
const SCRIPT = `
local requests, sent = {}, 0
function init(files)
  for path in io.lines(files[1]) do requests[#requests + 1] = wrk.format(nil, path) end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(all)
  local failed = all.errors.connect + all.errors.status + all.errors.timeout
  print(string.format("totals %d %d %d", all.requests, all.duration, failed))
end`;

export interface Load {
  /** A scratch folder. */
  dir: string;
  origin: string;
  paths: string[];
  seconds: number;
}

export async function requestsPerSecond({ dir, origin, paths, seconds }: Load): Promise<number> {
  const [script, list] = [join(dir, 'paths.lua'), join(dir, 'paths.txt')];
  await Promise.all([writeFile(script, SCRIPT), writeFile(list, paths.join('\n'))]);
  const { stdout } = await execa('wrk', [
    ...['--threads=1', `--connections=${CONNECTIONS}`, `--duration=${seconds}`, '--timeout=10'],
    ...[`--header=Authorization: ${AUTHORIZATION}`, `--script=${script}`, origin, '--', list],
  ]);
  const [, answered, microseconds, failed] = /^totals (\d+) (\d+) (\d+)$/m.exec(stdout) ?? [];
  insist(Number(answered) > 0 && failed === '0', `${origin} answers every request:\n${stdout}`);
  return Number(answered) / (Number(microseconds) / 1e6);
}
