export { Client, only } from './client';
export { dial } from './dial';
export { refusalIn, send } from './send';
