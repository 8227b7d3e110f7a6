/** Synthetic sensors. The guest's power and processor load are measured, and the rest follows from them. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { DomainControl } from './machine';
import type { Power } from './power';

export interface Sensor {
  id: string;
  /** IPMI has room for 16 characters. */
  name: string;
  kind: 'temperature' | 'fan' | 'power' | 'voltage' | 'load';
  /** The reading when the machine is off, idle and fully loaded. */
  levels: readonly [off: number, idle: number, busy: number];
  /** A reading is one byte in IPMI. So each is a multiple of this, and at most 255 times it. */
  step: number;
  /** No reading reaches this upper threshold. */
  critical?: number;
}

export const SENSORS: readonly Sensor[] = [
  {
    id: 'InletTemp',
    name: 'Inlet Temp',
    kind: 'temperature',
    levels: [21, 22, 23],
    step: 1,
    critical: 45,
  },
  {
    id: 'CpuTemp',
    name: 'CPU Temp',
    kind: 'temperature',
    levels: [23, 38, 78],
    step: 1,
    critical: 95,
  },
  { id: 'Fan1', name: 'Fan 1', kind: 'fan', levels: [0, 3000, 9000], step: 100 },
  { id: 'Fan2', name: 'Fan 2', kind: 'fan', levels: [0, 3200, 9200], step: 100 },
  {
    id: 'SystemPower',
    name: 'System Power',
    kind: 'power',
    levels: [8, 90, 310],
    step: 2,
    critical: 500,
  },
  { id: 'PsuVoltage', name: 'PSU Voltage', kind: 'voltage', levels: [230, 230, 228], step: 1 },
  { id: 'CpuUsage', name: 'CPU Usage', kind: 'load', levels: [0, 0, 100], step: 1 },
];

export type Reading = Sensor & { value: number };

/** `load` is from 0 to 1, or undefined for a machine that is off. */
function readingsAt(load: number | undefined): Reading[] {
  return SENSORS.map((sensor) => {
    const [off, idle, busy] = sensor.levels;
    const exact = load === undefined ? off : idle + (busy - idle) * load;
    return { ...sensor, value: Math.round(exact / sensor.step) * sensor.step };
  });
}

const MEASURE_MS = 200;
/** One measurement serves for this long, so that a client which walks the sensors sees one moment. */
export const SAMPLE_MS = 3000;

/** Measures the load only when somebody asks, so that idle BMCs cost nothing. */
export class Sensors {
  #sample: { load: Promise<number>; untilMs: number } | undefined;

  constructor(
    private readonly domain: Pick<DomainControl, 'cpuTime'>,
    private readonly power: () => Promise<Power>,
  ) {}

  async read(): Promise<Reading[]> {
    if ((await this.power()) === 'Off') return readingsAt(undefined);
    if (!this.#sample || performance.now() > this.#sample.untilMs) {
      this.#sample = { load: this.#measure(), untilMs: performance.now() + SAMPLE_MS };
    }
    return readingsAt(await this.#sample.load);
  }

  async #measure(): Promise<number> {
    const [before, startMs] = [await this.domain.cpuTime(), performance.now()];
    await sleep(MEASURE_MS);
    const { usedMs, vcpus } = await this.domain.cpuTime();
    const load = (usedMs - before.usedMs) / vcpus / (performance.now() - startMs);
    return Math.min(Math.max(load, 0), 1);
  }
}
