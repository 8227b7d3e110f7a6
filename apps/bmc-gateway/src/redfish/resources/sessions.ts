import * as z from 'zod';
import type { Access } from '../access/access';
import { SESSION_TIMEOUT_SECONDS, type Session } from '../access/sessions';
import { parseProperties } from '../http/bodies';
import type { Call, Created, Route } from '../http/route';
import { collection, ENABLED, link, linksTo, resource, type Resource } from '../schemas';
import { SESSION_SERVICE, SESSIONS } from './paths';

const MAX_TEXT_LENGTH = 256;

const NewSession = z.strictObject({
  UserName: z.string().max(MAX_TEXT_LENGTH),
  Password: z.string(),
  Context: z.string().max(MAX_TEXT_LENGTH).optional(),
});

const service = resource('SessionService', SESSION_SERVICE, 'Session service', {
  ServiceEnabled: true,
  SessionTimeout: SESSION_TIMEOUT_SECONDS,
  Sessions: link(SESSIONS),
  Status: ENABLED,
});

const session = ({ id, username, context }: Session): Resource =>
  resource('Session', `${SESSIONS}/${id}`, 'Session', {
    UserName: username,
    Password: null,
    Context: context,
    SessionType: 'Redfish',
  });

export function sessionRoutes(access: Access): Route[] {
  const { sessions } = access;
  const seenBy = ({ caller }: Call): Resource[] => {
    // A host-wide session that is used on one machine's port reaches further than the request does.
    const own = caller.session ? [caller.session] : [];
    return [...new Set([...sessions.within(caller.reach), ...own])].map(session);
  };

  async function create({ request }: Call, body: unknown): Promise<Created> {
    const { UserName: username, Password: password, Context } = parseProperties(NewSession, body);
    const { reach } = await access.admit(request.socket, { username, password });
    const opened = sessions.open({ username, context: Context, reach }, access.machines({ reach }));
    return { resource: session(opened.session), headers: { 'X-Auth-Token': opened.token } };
  }

  return [
    { path: SESSION_SERVICE, get: () => service },
    {
      path: SESSIONS,
      open: 'POST',
      get: (call) => collection('Session', SESSIONS, linksTo(seenBy(call))),
      create,
    },
    {
      path: `${SESSIONS}/:member`,
      get: (call) => call.member(seenBy(call)),
      delete: (call) => sessions.end(({ id }) => id === call.param('member')),
    },
  ];
}
