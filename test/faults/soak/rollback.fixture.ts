import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../lab.fixture';
import { insist } from './requests.fixture';

const REPORTS = 'KV_softmetal-reports';

/** Copies NATS's files as a snapshot of its volume would. Returns the copy's folder. */
export function copyStore(lab) {
  const [nats] = lab.nats.nodes;
  const copy = mkdtempSync(join(lab.dir, 'store-'));
  nats.pause();
  try {
    cpSync(nats.dir, copy, { recursive: true });
  } finally {
    nats.resume();
  }
  return copy;
}

/** Starts NATS again from a copy, and returns once every host has reported to it. */
export async function rollBack(lab, copy) {
  const [nats] = lab.nats.nodes;
  await nats.kill();
  rmSync(nats.dir, { recursive: true });
  cpSync(copy, nats.dir, { recursive: true });
  const sinceMs = Date.now();
  await nats.start();
  await until(async () => {
    const reported = [];
    for await (const { subject, time } of lab.messages(REPORTS))
      if (time.getTime() >= sinceMs && subject.includes('.report_'))
        reported.push(subject.split('.')[2]);
    expect(reported.sort()).toEqual(lab.hostNames);
  });
}

/** The operator's steps for a store that is lost, from docs/guides/operations.md. */
export async function recover(lab, manifests) {
  await insist(lab, 'store.recover');
  const wanted = manifests.map(({ metadata }) => metadata.name);
  for (const { metadata } of (await insist(lab, 'fleets.list')).items)
    if (!wanted.includes(metadata.name)) await insist(lab, 'fleet.delete', { name: metadata.name });
  await insist(lab, 'fleet.apply', { apiVersion: 'v1', kind: 'List', items: manifests });
}
