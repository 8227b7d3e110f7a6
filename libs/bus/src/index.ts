export { EventCheckpoints, HandledCommands } from './buckets';
export { Bus } from './bus';
export { natsUrlsOf, serverWarning, tryLogin } from './connection';
export { DurableConsumer } from './durable-consumer';
export { readEvents } from './event-log';
export { accountsFor, eventConsumerOf, type Holder, MAIN_ACCOUNT, userOf } from './permissions';
export { type HostStatus, ReportReader, ReportWriter, SharedHeartbeat } from './reports';
export { ConflictError, retryOnConflict, StateStore } from './state-store';
export { commandInbox, placementInbox } from './streams';
