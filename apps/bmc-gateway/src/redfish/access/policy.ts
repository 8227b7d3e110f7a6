import type { Login } from '@softmetal/credentials';
import type { Bmc } from '../../bmc';

/** Which machines a caller may use. Asked at each use, since machines and their logins change. */
export type Reach = (bmc: Bmc) => boolean;

export const EVERY_MACHINE: Reach = () => true;

/**
 * Who may use the host-wide ports. With no policy, a login reaches the machines whose login it is.
 * A machine's own port never asks the policy.
 */
export interface HostPolicy {
  /** Undefined refuses. `login` is undefined when the request has no login and no valid token. */
  admit(login: Login | undefined): Reach | undefined | Promise<Reach | undefined>;
}
