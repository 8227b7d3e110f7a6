export * from './hosts';
export { Hypervisor, type HypervisorOptions, type StoredMachine } from './hypervisor';
export { Journal } from './journal';
export * from './protocol';
