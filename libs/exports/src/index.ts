export { type ExportInput, FORMATS } from './formats';
export { absenceOf, isOf, readyMachines, type Scope, takeInventory } from './inventory';
export { IronicOptions } from './ironic';
export { vnodesOf } from './vnodes';
