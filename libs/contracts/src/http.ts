/** What the HTTP API has besides the scheduler's requests. */
import * as z from 'zod';
import { Failure } from './api';
import { FleetView, HostView, MachineView, Unplaced } from './views';

export const HttpProblem = z.object({
  /** Such as spec.machineSets[0].memory. */
  field: z.string(),
  message: z.string(),
  line: z.int().optional(),
  column: z.int().optional(),
});
export type HttpProblem = z.infer<typeof HttpProblem>;

export const HttpFailure = z.object({
  code: z.enum([...Failure.shape.code.options, 'Unauthorized', 'Forbidden']),
  message: z.string(),
  problems: z.array(HttpProblem).optional(),
});
export type HttpFailure = z.infer<typeof HttpFailure>;

export const Session = z.object({ readOnly: z.boolean(), version: z.string() });
export type Session = z.infer<typeof Session>;

/** Why the cluster cannot be seen, or places nothing, for now. */
export const ClusterStatus = z.object({ problem: z.string().optional() });

/** The objects that /watch sends, by the name of their event. */
export const WATCHED = {
  fleet: FleetView,
  host: HostView,
  machine: MachineView,
  unplaced: Unplaced,
  status: ClusterStatus,
};
export type Watched = { [Kind in keyof typeof WATCHED]: z.infer<(typeof WATCHED)[Kind]> };

/** Without `object`, the thing with this key has gone. */
export interface WatchChange<Kind extends keyof Watched = keyof Watched> {
  key: string;
  object?: Watched[Kind];
}
