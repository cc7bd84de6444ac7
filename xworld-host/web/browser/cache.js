// Games' files by hash, in the Cache API. A full or forbidden cache only costs a download.

/** @import { FileCache, Piece } from "../client/platform.js" */

const LIMIT_BYTES = 256 << 20;

const open = () => caches.open("xworld-files");

/**
 * The size is in the key, so that trimming reads no file.
 * @param {Piece} piece
 */
const keyOf = ({ sha256, index, size }) => `${location.origin}/${sha256}/${index}/${size}`;

/** @param {string} key */
const sizeOf = (key) => Number(key.split("/").pop());

/** @type {FileCache} */
export const fileCache = {
  get: (piece) =>
    tolerantly(async (cache) => {
      const response = await cache.match(keyOf(piece));
      return response && new Uint8Array(await response.arrayBuffer());
    }),

  put: (piece, bytes) => tolerantly((cache) => cache.put(keyOf(piece), new Response(bytes))),

  trim: (keep) =>
    tolerantly(async (cache) => {
      const kept = new Set(keep);
      const oldestFirst = (await cache.keys()).map((request) => request.url);
      let excess = oldestFirst.reduce((sum, key) => sum + sizeOf(key), -LIMIT_BYTES);
      for (const key of oldestFirst) {
        if (excess > 0 && !kept.has(key.split("/")[3]) && (await cache.delete(key)))
          excess -= sizeOf(key);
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
