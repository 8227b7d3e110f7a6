export { runService } from './service';
export type { Census } from './operations';
