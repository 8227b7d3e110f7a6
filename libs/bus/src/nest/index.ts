export { Data, startMicroservice } from './microservice';
export type { Delivery } from './transport';
