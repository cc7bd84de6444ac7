// Getting a game's files by their hashes: from the cache, or several at once from the network,
// going on from where each stopped.

/** @import { Bytes, FileEntry, Piece, Platform } from "./platform.js" */

import { ClientError } from "./error.js";

const FILES_AT_ONCE = 6;
const RETRY_DELAYS_MS = [100, 500, 2000];
/** Files are cached in pieces, so that closing the page loses no more than one of each. */
const PIECE_BYTES = 1 << 20;

/** @typedef {FileEntry & { bytes: Bytes }} VerifiedFile */

/** @typedef {FileEntry & { bytes: Bytes, filled: number }} PartialFile */

export class Transfer {
  #platform;
  #origin;
  #cdn;

  /**
   * @param {Platform} platform
   * @param {{ server: string, cdn: string | null, gameId: string }} source
   */
  constructor(platform, { server, cdn, gameId }) {
    const folder = `files/${encodeURIComponent(gameId)}/`;
    this.#platform = platform;
    this.#origin = server + folder;
    this.#cdn = cdn && `${cdn}/${folder}`;
  }

  /**
   * @param {FileEntry[]} wanted
   * @param {(loaded: number, total: number) => void} onProgress In bytes. Throw to cancel.
   * @returns {Promise<Map<string, VerifiedFile>>} By path.
   */
  async all(wanted, onProgress) {
    const remaining = [...new Map(wanted.map((file) => [file.sha256, file])).values()];
    const total = remaining.reduce((sum, file) => sum + file.size, 0);
    const contents = new Map();
    let [loaded, failed] = [0, false];

    const work = async () => {
      for (let file = remaining.pop(); file; file = remaining.pop()) {
        let counted = 0;
        const count = (/** @type {number} */ bytes) => {
          if (failed) throw ClientError.cancelled();
          loaded += bytes - counted;
          counted = bytes;
          onProgress(loaded, total);
        };
        contents.set(file.sha256, await this.one(file, count));
        count(file.size);
      }
    };
    await Promise.all(Array.from({ length: FILES_AT_ONCE }, work)).catch((error) => {
      failed = true;
      throw error;
    });
    return new Map(
      wanted.map((file) => [file.path, { ...file, bytes: contents.get(file.sha256) }]),
    );
  }

  /**
   * @param {FileEntry} entry
   * @param {(bytes: number) => void} [onProgress]
   * @returns {Promise<Bytes>}
   */
  async one(entry, onProgress = () => {}) {
    const file = await this.#cached(entry);
    if (file.filled === file.size && (await this.#check(file))) return file.bytes;
    return withRetries(this.#platform, async (failures) => {
      const base = (failures === 0 && this.#cdn) || this.#origin;
      while (file.filled < file.size) {
        const before = file.filled;
        onProgress(before);
        await this.#append(base, file, onProgress).catch((error) => {
          // On a poor line, an attempt that gets somewhere is no failure.
          if (error.code !== "download" || file.filled < before + PIECE_BYTES) throw error;
        });
      }
      if (!(await this.#check(file))) throw tampered(file.path);
      await this.#store(file, Math.ceil(file.size / PIECE_BYTES) - 1);
      return file.bytes;
    });
  }

  /** @param {FileEntry} entry */
  async #cached(entry) {
    const file = { ...entry, bytes: new Uint8Array(entry.size), filled: 0 };
    for (let index = 0; file.filled < file.size; index++) {
      const piece = pieceOf(file, index);
      const bytes = await this.#platform.cache.get(piece);
      if (bytes?.length !== piece.size) break;
      file.bytes.set(bytes, file.filled);
      file.filled += piece.size;
    }
    return file;
  }

  /**
   * @param {PartialFile} file
   * @param {number} index
   */
  #store(file, index) {
    const bytes = file.bytes.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
    return this.#platform.cache.put(pieceOf(file, index), bytes);
  }

  /**
   * Empties the file unless it is the one that was signed.
   * @param {PartialFile} file
   */
  async #check(file) {
    const isSound = (await this.#platform.sha256(file.bytes)) === file.sha256;
    if (!isSound) file.filled = 0;
    return isSound;
  }

  /**
   * @param {string} base
   * @param {PartialFile} file
   * @param {(bytes: number) => void} onProgress
   */
  async #append(base, file, onProgress) {
    const failure = (/** @type {unknown} */ cause, facts = {}) =>
      new ClientError("download", `cannot download ${file.path}: ${cause}`, {
        file: file.path,
        ...facts,
      });
    const receive = async (/** @type {Bytes} */ chunk, /** @type {number} */ offset) => {
      const [before, end] = [file.filled, offset + chunk.length];
      file.filled = end > file.size ? 0 : Math.max(before, end);
      if (end > file.size) throw tampered(file.path);
      file.bytes.set(chunk, offset);
      // The last piece waits for the check.
      const whole = Math.floor(Math.min(end, file.size - 1) / PIECE_BYTES);
      for (let index = Math.floor(before / PIECE_BYTES); index < whole; index++) {
        await this.#store(file, index);
      }
      onProgress(file.filled);
    };
    const status = await this.#platform
      .stream(base + file.sha256, file.filled, receive)
      .catch((error) => Promise.reject(error instanceof ClientError ? error : failure(error)));
    // A CDN's answer says nothing of what the server has.
    if (status >= 300) throw failure(`HTTP ${status}`, base === this.#origin ? { status } : {});
    if (file.filled < file.size) {
      file.filled = 0;
      throw tampered(file.path);
    }
  }
}

/**
 * @param {FileEntry} file
 * @param {number} index
 * @returns {Piece}
 */
function pieceOf({ sha256, size }, index) {
  return { sha256, index, size: Math.min(PIECE_BYTES, size - index * PIECE_BYTES) };
}

/**
 * Wrong bytes are tried again too, since a proxy may have had a stale copy.
 * @template T
 * @param {Platform} platform
 * @param {(failures: number) => Promise<T>} attempt
 */
export async function withRetries(platform, attempt) {
  for (const [failures, delayMs] of RETRY_DELAYS_MS.entries()) {
    try {
      return await attempt(failures);
    } catch (error) {
      const { code } = ClientError.from(error, "internal");
      if (!["download", "tampered", "unreachable"].includes(code) || isGone(error)) throw error;
    }
    await new Promise((resolve) => platform.after(delayMs, () => resolve(undefined)));
  }
  return attempt(RETRY_DELAYS_MS.length);
}

/**
 * Whether a download failed because the server no longer has that release in use.
 * @param {unknown} error
 */
export function isGone(error) {
  return (
    error instanceof ClientError && (error.facts.status === 404 || error.code === "unknown-game")
  );
}

/** @param {string} file */
export function tampered(file) {
  return new ClientError("tampered", `${file} is not the file that was signed`, { file });
}
