// Games' files by hash, in the Cache API. A full or forbidden cache only costs a download.

/** @import { FileCache, FileEntry } from "../client/platform.js" */

const LIMIT_BYTES = 256 << 20;

const open = () => caches.open("xworld-files");

/**
 * The size is in the key, so that trimming reads no file.
 * @param {FileEntry} file
 */
const keyOf = (file) => `${location.origin}/${file.sha256}/${file.size}`;

/** @param {string} key */
const sizeOf = (key) => Number(key.split("/").pop());

/** @type {FileCache} */
export const fileCache = {
  get: (file) =>
    tolerantly(async (cache) => {
      const response = await cache.match(keyOf(file));
      return response && new Uint8Array(await response.arrayBuffer());
    }),

  put: (file, bytes) => tolerantly((cache) => cache.put(keyOf(file), new Response(bytes))),

  trim: (keep) =>
    tolerantly(async (cache) => {
      const kept = new Set(keep.map(keyOf));
      const oldestFirst = (await cache.keys()).map((request) => request.url);
      let excess = oldestFirst.reduce((sum, key) => sum + sizeOf(key), -LIMIT_BYTES);
      for (const key of oldestFirst) {
        if (excess > 0 && !kept.has(key) && (await cache.delete(key))) excess -= sizeOf(key);
      }
    }),
};

/**
 * @template T
 * @param {(cache: Cache) => Promise<T>} use
 */
function tolerantly(use) {
  return open()
    .then(use)
    .catch((error) => void console.warn("The file cache failed.", error));
}
