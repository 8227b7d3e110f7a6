export { Bmc, digestOf } from './bmc';
export { type BootDevice, type BootOverride, nextBootDevice, NO_OVERRIDE } from './boot-override';
export { UnavailableError, UnsupportedError } from './errors';
export type { DomainControl, Machine } from './machine';
export type { Power, PowerAction } from './power';
export { StateStore } from './state';
