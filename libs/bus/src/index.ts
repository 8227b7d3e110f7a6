export { Bus } from './bus';
export { commandInbox, type Inbox, placementInbox } from './inboxes';
export { ReportReader, ReportWriter } from './reports';
export { ConflictError, StateStore } from './state-store';
export { accountsFor, eventConsumerOf, type Holder, MAIN_ACCOUNT, userOf } from './permissions';
export { tryLogin } from './login';
export { natsUrlsOf } from './url';
export { serverWarning } from './server-version';
