// The headless client: all that a player can ask for, from a game's id or a friend's code to a
// running match and back.

/** @import { TokenSource } from "./credentials.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Release } from "./release.js" */
/** @import { Outcome } from "./state.js" */
/** @import { Aim } from "./wish.js" */

import { Api } from "./api.js";
import { Bookmarks } from "./bookmarks.js";
import { Course } from "./course.js";
import { Credentials } from "./credentials.js";
import { Dialler } from "./dialler.js";
import { ClientError } from "./error.js";
import { stringify } from "./values.js";

/**
 * @typedef {object} Options
 * @property {string} server The base URL, ending with `/`.
 * @property {TokenSource} [token] From the studio's own login. A function is called again when its
 *   token has expired. With none, the player is a guest.
 * @property {string[]} [keys] Raw Ed25519 public keys in hex, to trust instead of the server's.
 * @property {(release: Release) => Promise<unknown>} [prepare] Runs on each release before it is
 *   played, and can refuse it by rejecting.
 */

export class Client {
  #storage;
  #bookmarks;
  #dialler;
  #course;
  #hasToken;
  /** Counts what the player asks for, so that a slow look-up can tell that it is out of date. */
  #asked = 0;

  /**
   * @param {Platform} platform
   * @param {Options} options
   */
  constructor(platform, options) {
    const credentials = new Credentials(platform.storage, options.token);
    /** The games on offer, leaderboards and history. */
    this.api = new Api(platform, options.server, credentials);
    this.#storage = platform.storage;
    this.#hasToken = !!options.token;
    this.#bookmarks = new Bookmarks(platform.storage);
    this.#dialler = new Dialler(platform, options, {
      api: this.api,
      credentials,
      bookmarks: this.#bookmarks,
    });
    this.#course = new Course(platform, this.#dialler, this.#bookmarks);
    /** Gives each new state, and the same one again when `reconnecting` changes. */
    this.states = this.#course.states;
    /** Another player's offer of a rematch. */
    this.offers = this.#course.offers;
  }

  get state() {
    return this.#course.state;
  }

  /** Set while the socket is down. Its `code` is the server's reason, or empty. */
  get reconnecting() {
    return this.#course.reconnecting;
  }

  /** As the server last signed the player in. */
  get player() {
    return this.#course.player;
  }

  /** The name that others see, from the next game that is loaded. Empty lets the server choose. */
  get name() {
    return this.#storage.get("name");
  }

  set name(name) {
    this.#storage.set("name", name);
  }

  /** Whether the player has a waiting room, which `leave` takes them back to from a match. */
  get hasRoom() {
    return this.#bookmarks.room !== undefined;
  }

  /**
   * Leaves any match or waiting room, and queues. How it goes is reported through `states`.
   * @param {string} gameId
   * @param {{ mode?: string, payload?: unknown }} [options] `payload` is for `Player::payload`.
   */
  play(gameId, { mode = "", payload } = {}) {
    this.#asked++;
    this.#course.pursue({ kind: "queue", gameId, mode, payload: encode(payload) });
  }

  /**
   * Leaves any match or queue, and resolves once the player is in a new waiting room. As with
   * `joinRoom` and `rematch`, a failure both rejects and is reported through `states`.
   * @param {string} gameId
   * @param {{ mode?: string, payload?: unknown }} [options]
   */
  createRoom(gameId, { mode = "", payload } = {}) {
    return this.#promise({ kind: "create", gameId, mode, payload: encode(payload) });
  }

  /**
   * Loads the room's game and enters it. A code that no room has rejects, and changes nothing.
   * @param {string} code
   * @param {{ payload?: unknown }} [options]
   */
  async joinRoom(code, { payload } = {}) {
    const asked = ++this.#asked;
    const { gameId } = await this.api.findRoom(code);
    if (asked !== this.#asked) throw ClientError.cancelled();
    await this.#promise({ kind: "join", gameId, code, payload: encode(payload) });
  }

  /**
   * Offers the last match's players a rematch, or accepts theirs. They gather in a waiting room,
   * which starts once all have asked.
   */
  async rematch() {
    const [state, last] = [this.state, this.#course.lastMatch];
    const matchId = this.offers.current?.matchId ?? last?.matchId;
    const gameId = matchId === last?.matchId ? last?.gameId : this.#dialler.line?.release.gameId;
    if (state.phase === "playing" && !state.match.result) {
      throw new ClientError("in-match", "the match is not over");
    }
    if (!matchId || !gameId) throw new ClientError("unknown-match", "no match has been played");
    await this.#promise({ kind: "rematch", gameId, matchId, payload: this.#course.payload });
  }

  declineRematch() {
    // The server's only way to decline would also take the player out of their room.
    if (!this.hasRoom) this.#course.tellLeaving();
    this.offers.clear();
  }

  /**
   * Goes back to the match or the waiting room that an earlier page was in, if there is one. A
   * studio's player goes to their match, though it was made without them or on another device.
   */
  async resume() {
    const asked = this.#asked;
    const seat = this.#hasToken ? await this.api.seat().catch(() => null) : null;
    if (asked !== this.#asked) return;
    if (seat && seat.matchId !== this.#bookmarks.match?.matchId) this.#course.takeSeat(seat);
    else this.#course.resume();
  }

  /**
   * Stops loading or waiting, or leaves the waiting room. From a match, it gives up the seat for
   * good, and goes back to the player's waiting room if they have one.
   * @param {Outcome} [outcome] For the next state to carry.
   */
  leave(outcome = {}) {
    this.#asked++;
    this.#course.leave(outcome);
  }

  /**
   * @param {Aim} aim
   * @returns {Promise<void>}
   */
  #promise(aim) {
    this.#asked++;
    return new Promise((resolve, reject) => this.#course.pursue({ ...aim, resolve, reject }));
  }
}

/** @param {unknown} payload */
function encode(payload) {
  return payload === undefined ? "" : stringify(payload);
}
