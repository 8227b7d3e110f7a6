import { apply } from './agent/apply';
import { overlay } from './agent/overlay';
import { restore } from './agent/restore';
import type { Benchmark } from './figure';
import { ipmiQueries } from './gateway/ipmi-queries';
import { media } from './gateway/media';
import { memory } from './gateway/memory';
import { polls } from './gateway/polls';
import { powerOn } from './gateway/power-on';
import { soak } from './gateway/soak';
import { packing } from './planner/packing';
import { planScale, planSpeed } from './planner/speed';
import { dataCentre } from './scheduler/data-centre';
import { dayTwo } from './scheduler/day-two';
import { rollout } from './scheduler/rollout';
import { fakeDriver, simulate } from './simulator/scale';

/** By the name that picks one on the command line, in the order of the table. */
export const BENCHMARKS = new Map<string, Benchmark>([
  // The gateway
  ['redfish', polls],
  ['ipmi', ipmiQueries],
  ['power-on', powerOn],
  ['memory', memory],
  ['media', media],
  ['soak', soak],

  // The host agent
  ['apply', apply],
  ['restore', restore],
  ['overlay', overlay],

  // The planner
  ['plan', planSpeed],
  ['plan-scale', planScale],
  ['packing', packing],

  // The scheduler
  ['rollout', rollout],
  ['day-two', dayTwo],
  ['data-centre', dataCentre],

  // The simulator
  ['simulate', simulate],
  ['fake-driver', fakeDriver],
]);
