export { Operations } from './operations';
export { runService, type Service } from './service';
