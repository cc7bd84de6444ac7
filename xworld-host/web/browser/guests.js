// A browser keeps a pool of guests, and each tab holds one. So a guest outlives a reload or a
// restart, and yet two tabs can play each other.

/** @import { Storage } from "../client/platform.js" */

/** The page that a reload replaces may still hold its guest. A duplicated tab waits in vain. */
const HANDOVER_MS = 1000;

/**
 * @param {string} server Servers under different paths of one origin have different pools.
 * @returns {Promise<Storage>} The storage of a guest that no other tab is using.
 */
export async function claimGuest(server) {
  const pool = `xworld:${new URL(server).pathname}`;
  let guest = sessionStorage.getItem(pool);
  if (!guest || !(await hold(guest, { signal: AbortSignal.timeout(HANDOVER_MS) }))) {
    let number = 0;
    do guest = `${pool}:${number++}`;
    while (!(await hold(guest, { ifAvailable: true })));
    sessionStorage.setItem(pool, guest);
  }
  return {
    get: (key) => localStorage.getItem(`${guest}:${key}`) ?? "",
    set: (key, value) => localStorage.setItem(`${guest}:${key}`, value),
  };
}

/**
 * Takes a lock for as long as the page lives, and says whether it could.
 * @param {string} name
 * @param {LockOptions} options
 * @returns {Promise<boolean>}
 */
function hold(name, options) {
  return new Promise((resolve, reject) => {
    const keep = (/** @type {Lock | null} */ lock) => {
      resolve(lock !== null);
      return lock && new Promise(() => {});
    };
    navigator.locks
      .request(name, options, keep)
      .catch((error) => (options.signal?.aborted ? resolve(false) : reject(error)));
  });
}
