export { Access, type Caller, type Request } from './access';
export { EVERY_MACHINE, type HostPolicy, type Reach } from './policy';
export { type Session, SESSION_TIMEOUT_SECONDS } from './sessions';
