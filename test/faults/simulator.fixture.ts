/** Reads the simulator's own files, with none of the product's code. */
import { appendFileSync } from 'node:fs';
import { readText } from './host-files.fixture';

const REDFISH_PORT = '8443';

const pathOf = (host, file) => `${host.stateDir}/simulator/${file}`;

/** The newest value of each key. A line without a value removes its key. */
function readJournal(host, file) {
  const lines = (readText(host, pathOf(host, file)) ?? '').split('\n').slice(0, -1);
  const values = new Map(lines.map((line) => JSON.parse(line)).map((it) => [it.key, it.value]));
  return new Map([...values].filter(([, value]) => value));
}

/** A simulated machine is pinned to nothing, so its CPUs are those that its agent has accepted. */
const placedOn = (host) =>
  host.names
    .flatMap((name) => readText(host, pathOf(host, `hosts/${name}/placement.json`)) ?? [])
    .flatMap((text) => JSON.parse(text).fleets)
    .flatMap(({ machines }) => machines);

export const simulator = {
  readDomains(host) {
    const placed = placedOn(host);
    return [...readJournal(host, 'machines.jsonl')].map(([uuid, machine]) => {
      const { name, hardware, host: hostName } = machine.definition;
      return {
        name,
        host: hostName,
        uuid,
        macs: hardware.nics.map(({ mac }) => mac),
        ips: hardware.nics.map(({ ip }) => ip),
        ports: [`${machine.port}`],
        redfishPort: REDFISH_PORT,
        cpus: placed.find((each) => each.uuid === uuid)?.cpus ?? [],
        disks: hardware.disks.map(({ serial }) => serial),
        token: machine.disks.images.vda ?? '',
        process: machine.guest?.id,
      };
    });
  },

  /** A disk holds only an image's name, in a journal that a running gateway would not read again. */
  canWriteTokens: (host) => !host.gateway.runs.at(-1)?.running && !host.stateDisk.isFull,
  snapshotsKeepTokens: true,

  writeToken(host, { uuid }, token) {
    const value = readJournal(host, 'machines.jsonl').get(uuid);
    value.disks.images.vda = token;
    const line = JSON.stringify({ format: 1, key: uuid, value });
    appendFileSync(host.path(pathOf(host, 'machines.jsonl')), `${line}\n`);
  },

  /** A simulated machine's disks and snapshots are part of its record, and its networks are nowhere. */
  expectNothingLeftOver() {
    return undefined;
  },
};
