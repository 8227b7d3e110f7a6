import { SERVICES } from './services';

// Each service is a bundle of its own. It loads none of the commands, and they load none of it.
const service = process.argv[2] ?? '';
if (Object.hasOwn(SERVICES, service)) {
  await import(new URL(`../${service}/main.mjs`, import.meta.url).href);
} else {
  await import('./program');
}
