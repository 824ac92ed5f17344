// Asking the server. The token is kept in sessionStorage, which unlike a cookie belongs to this port and tab alone.

const STORED = "token";
/** The server answers well within this, even with nothing new. Past it, what the page shows is not current. */
const PATIENCE_MS = 45_000;

/** The server wants another token. */
export class Locked extends Error {}

/** The server answered, and says what is wrong. */
export class Trouble extends Error {}

/** @type {(path: string, token: string, signal?: AbortSignal) => Promise<any>} */
async function ask(path, token, signal) {
  if (!/^[!-~]+$/.test(token)) throw new Locked();
  const headers = { Authorization: `Bearer ${token}` };
  const either = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]);
  const reply = await fetch(`api/${path}`, { headers, credentials: "omit", signal: either });
  if (reply.status === 401) throw new Locked();
  const body = await reply.json();
  if (!reply.ok) throw new Trouble(body.error);
  return body;
}

/**
 * @template {keyof import("./types.js").Replies} View
 * @param {View} view
 * @param {URLSearchParams | Record<string, string>} query
 * @param {AbortSignal} signal
 * @returns {Promise<import("./types.js").Replies[View]>}
 */
export const get = (view, query, signal) =>
  ask(`${view}?${new URLSearchParams(query)}`, sessionStorage.getItem(STORED) ?? "", signal);

/**
 * Trades any good token for the one that dies with the server, and stores only that.
 * @param {string} token
 */
export async function unlock(token) {
  sessionStorage.setItem(STORED, (await ask("token", token)).token);
}

/** Takes a token out of the address. It stands in the fragment, which a browser sends nowhere. */
export function takeTokenFromAddress() {
  const token = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (token !== undefined) history.replaceState(null, "", location.pathname);
  return token;
}
