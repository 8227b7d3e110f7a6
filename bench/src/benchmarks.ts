import { apply } from './agent/apply';
import type { Benchmark } from './figure';
import { packing } from './planner/packing';
import { planScale, planSpeed } from './planner/speed';
import { oneMore } from './scheduler/one-more';
import { rollout } from './scheduler/rollout';

/** By the name that picks one on the command line, in the order of the table. */
export const BENCHMARKS = new Map<string, Benchmark>([
  // The gateway

  // The host agent
  ['apply', apply],

  // The planner
  ['plan', planSpeed],
  ['plan-scale', planScale],
  ['packing', packing],

  // The scheduler
  ['rollout', rollout],
  ['one-more', oneMore],
]);
