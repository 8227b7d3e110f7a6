export { Bus } from './bus';
export { commandInbox, type Inbox, placementInbox } from './inboxes';
export { ReportReader, ReportWriter } from './reports';
export { ConflictError, StateStore } from './state-store';
export { readEvents } from './event-log';
export { HandledCommands, Notes } from './notes';
