// From a game's id to a connection: loads the release, and signs in with its wasm. There is one
// line at a time, and dialling again abandons whatever came before.

/** @import { Api } from "./api.js" */
/** @import { Bookmarks } from "./bookmarks.js" */
/** @import { Options } from "./client.js" */
/** @import { Credentials } from "./credentials.js" */
/** @import { Notice } from "./engine.js" */
/** @import { Game } from "./lobby.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Release } from "./release.js" */

import { Connection } from "./connection.js";
import { Emitter } from "./emitter.js";
import { ClientError } from "./error.js";
import { loadRelease, TABLES } from "./release.js";
import { isGone, withRetries } from "./transfer.js";

/** How long a socket outlives a leaving, to say so, and to turn down a match that was just made. */
const FAREWELL_MS = 3000;

/**
 * `game` is missing for a version that the server no longer has loaded.
 * @typedef {{ connection: Connection, release: Release, game?: Game }} Line
 */

/**
 * @typedef {object} Order Once it has been abandoned, its listeners hear nothing more.
 * @property {string} gameId
 * @property {number} [version] By default, the one on offer.
 * @property {boolean} isExact Whether to fail if `version` has been withdrawn.
 * @property {(loaded: number, total: number) => void} onProgress In bytes.
 * @property {(line: Line) => void} onConnecting
 * @property {(error: ClientError) => void} onFailure
 */

export class Dialler {
  /** @type {Line | undefined} */
  line;
  /** @type {Emitter<{ notice: Notice, line: Line }>} */
  notices = new Emitter();

  #platform;
  #options;
  #api;
  #credentials;
  #bookmarks;
  /** @type {Order | undefined} */
  #order;
  #cancelFarewell = () => {};

  /**
   * @param {Platform} platform
   * @param {Options} options
   * @param {{ api: Api, credentials: Credentials, bookmarks: Bookmarks }} parts
   */
  constructor(platform, options, { api, credentials, bookmarks }) {
    this.#platform = platform;
    this.#options = options;
    this.#api = api;
    this.#credentials = credentials;
    this.#bookmarks = bookmarks;
  }

  /** @param {Order} order */
  async dial(order) {
    this.hangUp();
    this.#order = order;
    const checkWanted = () => {
      if (order !== this.#order) throw ClientError.cancelled();
    };
    const onProgress = (loaded = 0, total = 0) => {
      checkWanted();
      order.onProgress(loaded, total);
    };
    try {
      onProgress();
      const { release, game } = await this.#load({ ...order, onProgress });
      checkWanted();
      await this.#options.prepare?.(release);
      const wasm = await this.#platform.instantiate(release.wasm.bytes, release.wasm.path);
      const token = await this.#credentials.token();
      checkWanted();
      order.onConnecting(this.#connect({ release, game }, wasm, token));
    } catch (error) {
      if (order === this.#order) order.onFailure(ClientError.from(error, "crashed"));
    }
  }

  hangUp() {
    const { line } = this;
    this.#cancelFarewell();
    this.line = this.#order = undefined;
    line?.connection.close();
  }

  /** Stops any loading now, and leaves the socket time for its last words. */
  hangUpSoon() {
    this.#order = undefined;
    this.#cancelFarewell();
    this.#cancelFarewell = this.#platform.after(FAREWELL_MS, () => this.hangUp());
  }

  /**
   * @param {Order} order
   * @returns {Promise<Omit<Line, "connection">>}
   */
  async #load({ gameId, version, isExact, onProgress }) {
    /** @type {Set<number>} */
    const gone = new Set();
    for (let wanted = version; ; wanted = undefined) {
      const catalogue = await this.#api.catalogue();
      const { server, keys = catalogue.keys } = this.#options;
      const chosen = wanted ?? catalogue.games.find((game) => game.gameId === gameId)?.version;
      if (!chosen) throw new ClientError("unknown-game", `the server does not offer ${gameId}`);
      try {
        const described = await withRetries(this.#platform, () =>
          this.#api.release(gameId, chosen),
        );
        const request = { server, keys, gameId, version: chosen, onProgress };
        const release = await loadRelease(this.#platform, described, request);
        return { release, game: described.game ?? undefined };
      } catch (error) {
        // A bookmarked match has ended or been patched, and any version can ask which. Or a release
        // has taken this one's place during the download.
        if (!isGone(error) || (isExact && wanted) || gone.has(chosen)) throw error;
        gone.add(chosen);
      }
    }
  }

  /**
   * @param {Omit<Line, "connection">} loaded
   * @param {object} wasm
   * @param {string} token
   */
  #connect(loaded, wasm, token) {
    const url = `${this.#options.server.replace(/^http/, "ws")}ws`;
    const listener = (/** @type {Notice} */ notice) => this.notices.emit({ notice, line });
    const connection = new Connection(this.#platform, wasm, url, this.#credentials, listener);
    /** @type {Line} */
    const line = { ...loaded, connection };
    this.line = line;
    const [name, { match }] = [this.#platform.storage.get("name"), this.#bookmarks];
    connection.start(
      { name, token, matchId: match?.matchId ?? "" },
      loaded.release.files.get(TABLES)?.bytes,
    );
    if (match?.isLeaving) connection.leave();
    return line;
  }
}
