import { Store } from './store';

/** The token is kept in localStorage, because a cookie would also go to every other port of this host. */
const KEY = 'softmetal-token';

/** Until the API has said otherwise, a token counts as read-only. */
export const session = new Store<{ token?: string; readOnly: boolean; wasRefused?: boolean }>({
  token: localStorage.getItem(KEY) ?? undefined,
  readOnly: true,
});
export const useSession = session.use;

export function logIn(token: string): void {
  // No header could carry such a token.
  if (!/^[!-~]+$/.test(token)) return endSession(true);
  localStorage.setItem(KEY, token);
  if (token !== session.value.token) session.set({ token, readOnly: true });
}

export function endSession(wasRefused: boolean): void {
  localStorage.removeItem(KEY);
  session.set({ readOnly: true, wasRefused });
}

export const logOut = (): void => endSession(false);

/** Takes the token out of the link that `up` prints, and out of the browser's history. */
function takeFromLink(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token === null) return;
  history.replaceState(null, '', location.pathname + location.search);
  logIn(token);
}

takeFromLink();
addEventListener('hashchange', takeFromLink);
