import { type HostPowerRequest, type Power, RequestError } from '@softmetal/contracts';
import { messageOf } from '@softmetal/process';
import type { Agent } from '../agent';
import { assignmentsOf } from '../placement/assignments';

const RESET_TYPES = { on: 'On', off: 'ForceOff', cycle: 'PowerCycle' } as const;

/** Power is the gateway's to change, so the agent only passes the request on. */
export async function relayPower(
  { placement, commissioner, bmc }: Agent,
  { uuid, action }: HostPowerRequest,
): Promise<{ power: Power }> {
  const target = assignmentsOf(placement).find(({ machine }) => machine.uuid === uuid);
  if (!target) throw new RequestError('Unavailable', 'its host has not received it yet');
  if (action !== 'status' && commissioner.stateOf(uuid) === 'running') {
    throw new RequestError('Unavailable', 'its self-test is running: wait until it is Ready');
  }
  try {
    const operator = bmc.asOperator();
    if (action !== 'status') await operator.reset(target, RESET_TYPES[action]);
    return { power: await operator.power(target) };
  } catch (error) {
    throw new RequestError('Unavailable', messageOf(error));
  }
}
