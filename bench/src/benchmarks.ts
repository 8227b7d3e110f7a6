import { apply } from './agent/apply';
import type { Benchmark } from './figure';

/** By the name that picks one on the command line, in the order of the table. */
export const BENCHMARKS = new Map<string, Benchmark>([
  // The gateway

  // The host agent
  ['apply', apply],

  // The planner

  // The scheduler
]);
