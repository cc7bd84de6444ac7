// What the page's address carries: `?lang=`, an invitation's `?room=`, and a studio's `#token=`.

/** The server's base URL. */
export const server = new URL(".", location.href).href;

/** @param {"lang" | "room"} name */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name);
}

/** @param {"lang" | "room"} name */
export function dropParameter(name) {
  const url = new URL(location.href);
  url.searchParams.delete(name);
  history.replaceState(null, "", url);
}

/** @param {string} code */
export function invitationLink(code) {
  return `${server}?room=${code}`;
}

/** @param {string} text A code, or a link with whatever was copied along with it. */
export function codeIn(text) {
  return text.match(/[?&]room=(\w+)/)?.[1] ?? text.trim();
}

/**
 * Moves a studio's token from the address, where it would be bookmarked and shared, into this tab's
 * storage, where it outlasts a reload.
 * @returns {string | undefined} The last one that this tab was given.
 */
export function takeToken() {
  const key = `xworld:${new URL(server).pathname}:token`;
  const token = tokenInAddress();
  if (token !== undefined) {
    history.replaceState(null, "", location.pathname + location.search);
    sessionStorage.setItem(key, token);
  }
  return sessionStorage.getItem(key) || undefined;
}

/** A `+` stays as it is: a token is likelier to have one than a space. */
export function tokenInAddress() {
  return (
    new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? undefined
  );
}
