export { Data, startMicroservice } from './microservice';
export type { Rejection } from './transport';
