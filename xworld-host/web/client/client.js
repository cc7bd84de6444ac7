// The headless client: from a game's id to a running match, and back. It picks the release that
// the server's answers call for, and remembers enough to rejoin after a reload.

/** @import { Result } from "xworld" */
/** @import { Ending, MatchInfo, Notice } from "./engine.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Release } from "./release.js" */

import { Connection } from "./connection.js";
import { Emitter } from "./emitter.js";
import { ClientError } from "./error.js";
import { Match } from "./match.js";
import { download, loadRelease } from "./release.js";
import { stringify } from "./values.js";

/** How long the socket outlives `leave`, to say so, and to turn down a match that was just made. */
const FAREWELL_MS = 3000;

/**
 * @typedef {object} Game
 * @property {string} gameId
 * @property {number} version
 * @property {string} title
 * @property {string} description
 * @property {number} playerCount
 * @property {number} tickRateHz
 * @property {number | null} aiFallbackSeconds
 * @property {string | null} icon
 */

/**
 * A finished match stays `playing` until `leave` or `play`, so that its result can be shown.
 * `missed` is the result of one that finished while the player was away.
 * @typedef {{ phase: "idle", error?: ClientError, missed?: { seat: number, result: Result } }
 *   | { phase: "loading", gameId: string, loaded: number, total: number }
 *   | { phase: "joining", release: Release }
 *   | { phase: "waiting", release: Release, found: number, needed: number, aiAtMs: number | null }
 *   | { phase: "playing", release: Release, match: Match }} State
 */

/**
 * @typedef {object} Options
 * @property {string} server The base URL, ending with `/`.
 * @property {string[]} [keys] Raw Ed25519 public keys in hex, to trust instead of the server's.
 * @property {(release: Release) => Promise<unknown>} [prepare] Runs on each release before it is
 *   played, and can refuse it by rejecting.
 */

/**
 * The match that the player was last known to be in.
 * @typedef {Omit<MatchInfo, "players"> & { isLeaving?: boolean }} Bookmark
 */

export class Client {
  /** @type {State} */
  state = { phase: "idle" };
  /** @type {Emitter<State>} Also fires when `isReconnecting` changes. */
  states = new Emitter();
  isReconnecting = false;
  /** @type {{ id: string, name: string } | undefined} As the server last signed the player in. */
  player;

  #platform;
  #options;
  /** @type {{ connection: Connection, release: Release } | undefined} */
  #line;
  /** @type {{ gameId: string, payload: string } | undefined} What the player has asked to play. */
  #wish;
  /** Counts changes of course, so that a download can tell that nobody wants it any more. */
  #course = 0;
  /** The last match that the server seated this page in. Its release must be there to download. */
  #liveMatchId = "";
  #cancelFarewell = () => {};

  /**
   * @param {Platform} platform
   * @param {Options} options
   */
  constructor(platform, options) {
    this.#platform = platform;
    this.#options = options;
  }

  /** The name that others see, from the next game that is loaded. Empty lets the server choose. */
  get name() {
    return this.#platform.storage.get("name");
  }

  set name(name) {
    this.#platform.storage.set("name", name);
  }

  /** @returns {Promise<{ keys: string[], games: Game[] }>} */
  async catalogue() {
    const bytes = await download(this.#platform, this.#options.server, "api/games");
    return JSON.parse(this.#platform.decodeText(bytes));
  }

  /**
   * Leaves any match and queues for another. How it goes is reported through `states`.
   * @param {string} gameId
   * @param {unknown} [payload] For the game's `Player::payload`.
   */
  play(gameId, payload) {
    const { state } = this;
    const line = this.#line;
    this.#giveUpSeat();
    this.#wish = { gameId, payload: payload === undefined ? "" : stringify(payload) };
    if (state.phase === "playing" && line?.release.gameId === gameId) {
      this.#enter({ phase: "joining", release: line.release });
      line.connection.queue(gameId, line.release.version, this.#wish.payload);
    } else {
      this.#open(gameId);
    }
  }

  /** Rejoins the match that an earlier page was in, if there is one. */
  resume() {
    const bookmark = this.#bookmark;
    if (bookmark && !bookmark.isLeaving) this.#open(bookmark.gameId, bookmark.version);
  }

  /**
   * Stops loading, waiting or playing. A seat is given up for good.
   * @param {ClientError} [error] Why, if it was not the player's choice.
   */
  leave(error) {
    this.#course++;
    this.#wish = undefined;
    this.#giveUpSeat();
    this.#cancelFarewell();
    this.#cancelFarewell = this.#platform.after(FAREWELL_MS, () => this.#hangUp());
    this.#enter({ phase: "idle", error });
  }

  #giveUpSeat() {
    const bookmark = this.#bookmark;
    if (bookmark && this.state.phase !== "idle") this.#bookmark = { ...bookmark, isLeaving: true };
    this.#line?.connection.leave();
  }

  /**
   * Loads a release, and connects with its wasm.
   * @param {string} gameId
   * @param {number} [version] By default, the one on offer.
   */
  async #open(gameId, version) {
    this.#hangUp();
    const course = ++this.#course;
    const onProgress = (loaded = 0, total = 0) => {
      if (course !== this.#course) throw new ClientError("cancelled", "the player has moved on");
      this.#enter({ phase: "loading", gameId, loaded, total });
    };
    try {
      onProgress();
      const release = await this.#load(gameId, version, onProgress);
      if (course !== this.#course) return;
      await this.#options.prepare?.(release);
      const wasm = await this.#platform.instantiate(release.wasm.bytes, release.wasm.path);
      if (course === this.#course) this.#connect(release, wasm);
    } catch (error) {
      if (course === this.#course) this.#stop({ error: ClientError.from(error, "crashed") });
    }
  }

  /**
   * @param {string} gameId
   * @param {number | undefined} version
   * @param {(loaded: number, total: number) => void} onProgress
   */
  async #load(gameId, version, onProgress) {
    const catalogue = await this.catalogue();
    const { server, keys = catalogue.keys } = this.#options;
    const request = { server, keys, gameId, onProgress };
    const offered = catalogue.games.find((game) => game.gameId === gameId)?.version;
    if (version !== undefined && version !== offered) {
      try {
        return await loadRelease(this.#platform, { ...request, version });
      } catch (error) {
        // The bookmarked match has ended or been patched. Any version can ask which.
        const isWithdrawn = error instanceof ClientError && error.facts.status === 404;
        if (!isWithdrawn || this.#liveMatchId === this.#bookmark?.matchId) throw error;
      }
    }
    if (offered === undefined) {
      if (this.#bookmark?.gameId === gameId) this.#bookmark = undefined;
      throw new ClientError("unknown-game", `the server does not offer ${gameId}`);
    }
    return loadRelease(this.#platform, { ...request, version: offered });
  }

  /**
   * @param {Release} release
   * @param {object} wasm
   */
  #connect(release, wasm) {
    const url = `${this.#options.server.replace(/^http/, "ws")}ws`;
    const connection = new Connection(this.#platform, wasm, url, (notice) =>
      this.#handle(notice, connection, release),
    );
    this.#line = { connection, release };
    const bookmark = this.#bookmark;
    const token = this.#platform.storage.get("token");
    connection.start({ name: this.name, token, matchId: bookmark?.matchId ?? "" });
    if (bookmark?.isLeaving) connection.leave();
    if (this.#wish?.gameId === release.gameId) {
      connection.queue(release.gameId, release.version, this.#wish.payload);
    }
    this.#enter({ phase: "joining", release });
  }

  /**
   * @param {Notice} notice
   * @param {Connection} connection
   * @param {Release} release
   */
  #handle(notice, connection, release) {
    if (this.state.phase === "playing") this.state.match.handle(notice);
    const isIdle = this.state.phase === "idle";
    switch (notice.type) {
      case "signedIn":
        this.#platform.storage.set("token", notice.token);
        this.player = { id: notice.player, name: notice.name };
        this.#setReconnecting(false);
        break;
      case "disconnected":
        this.#setReconnecting(!isIdle);
        break;
      case "waiting": {
        const { found, needed, aiInMs } = notice;
        const aiAtMs = aiInMs === null ? null : this.#platform.now() + aiInMs;
        if (!isIdle) this.#enter({ phase: "waiting", release, found, needed, aiAtMs });
        break;
      }
      case "seated":
        if (!notice.resumed) this.#sit(notice.info, connection, release);
        break;
      case "ended":
        this.#end(notice.ending);
        break;
      case "queueRefused":
      case "closed":
        if (!isIdle) this.#handleRefusal(notice, release);
        break;
    }
  }

  /**
   * @param {{ code: string, reason: string, offered?: number | null }} refusal
   * @param {Release} release
   */
  #handleRefusal({ code, reason, offered }, release) {
    if (code === "update" && offered && offered !== release.version) {
      this.#open(release.gameId, offered);
    } else {
      this.#stop({ error: new ClientError(code, reason, { reason }) });
    }
  }

  /**
   * @param {MatchInfo} info
   * @param {Connection} connection
   * @param {Release} release
   */
  #sit(info, connection, release) {
    const { players: _, ...place } = info;
    if (this.#bookmark?.isLeaving && this.#bookmark.matchId === info.matchId) return;
    if (this.state.phase === "idle") {
      this.#bookmark = { ...place, isLeaving: true };
      connection.leave();
      return;
    }
    this.#bookmark = place;
    this.#liveMatchId = info.matchId;
    this.#wish = undefined;
    const { gameId, version } = release;
    if (gameId === info.gameId && version >= info.firstVersion && version <= info.version) {
      const match = new Match(connection, info, this.#platform.now);
      this.#enter({ phase: "playing", release, match });
    } else {
      this.#open(info.gameId, info.version);
    }
  }

  /** @param {Ending} ending */
  #end(ending) {
    const { state } = this;
    const seat = this.#bookmark?.seat ?? 0;
    this.#bookmark = undefined;
    // The player had moved on from that match already.
    if (this.#wish || state.phase === "idle") return;

    if (typeof ending === "string") {
      this.#stop({ error: new ClientError(ending, "the player is no longer in the match") });
    } else if ("aborted" in ending) {
      this.#stop({ error: new ClientError("aborted", ending.aborted.reason, ending.aborted) });
    } else {
      const result = { ...ending.finished, details: JSON.parse(ending.finished.details || "null") };
      if (state.phase === "playing" && state.match.isReady) state.match.finish(result);
      else this.#stop({ missed: { seat, result } });
    }
  }

  /**
   * Unlike `leave`, this keeps any seat, so that a reload can still rejoin.
   * @param {{ error?: ClientError, missed?: { seat: number, result: Result } }} why
   */
  #stop(why) {
    this.#wish = undefined;
    this.#hangUp();
    this.#enter({ phase: "idle", ...why });
  }

  #hangUp() {
    this.#cancelFarewell();
    this.#line?.connection.close();
    this.#line = undefined;
  }

  /** @param {State} state */
  #enter(state) {
    if (this.state.phase === "playing") this.state.match.close();
    if (state.phase === "idle" || state.phase === "loading") this.isReconnecting = false;
    this.state = state;
    this.states.emit(state);
  }

  /** @param {boolean} isReconnecting */
  #setReconnecting(isReconnecting) {
    if (isReconnecting === this.isReconnecting) return;
    this.isReconnecting = isReconnecting;
    this.states.emit(this.state);
  }

  /** @returns {Bookmark | undefined} */
  get #bookmark() {
    const json = this.#platform.storage.get("match");
    return json ? JSON.parse(json) : undefined;
  }

  set #bookmark(bookmark) {
    this.#platform.storage.set("match", bookmark ? JSON.stringify(bookmark) : "");
  }
}
