/** The identify light, which the System and the Chassis both show, in the old way and the new. */
import * as z from 'zod';
import type { Bmc } from '../../bmc';
import { RedfishError } from '../errors';
import { INDICATOR_STATES } from './vocabulary';

export const INDICATOR = {
  IndicatorLED: INDICATOR_STATES.schema,
  LocationIndicatorActive: z.boolean(),
};

export const indicatorOf = ({ identify }: Bmc) => ({
  IndicatorLED: INDICATOR_STATES.wordFor(identify),
  'IndicatorLED@Redfish.AllowableValues': INDICATOR_STATES.all,
  LocationIndicatorActive: identify,
});

export function wantedIndicator(change: {
  IndicatorLED?: boolean;
  LocationIndicatorActive?: boolean;
}): boolean | undefined {
  const { IndicatorLED: lit, LocationIndicatorActive: active = lit } = change;
  if (lit === undefined || lit === active) return active;
  const hint = 'It contradicts LocationIndicatorActive.';
  throw new RedfishError('PropertyValueError', ['IndicatorLED'], hint);
}
