export { runService } from './service';
