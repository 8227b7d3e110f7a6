export { get, type GetOptions, post, type Response, send } from './get';

export { download, readStart } from './resume';
