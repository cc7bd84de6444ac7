// The headless client: from a game's id or a friend's code to a running match, and back. It picks
// the release that the server's answers call for, and finds its place again after a reload.

/** @import { TokenSource } from "./credentials.js" */
/** @import { Ending, MatchInfo, Notice, Refusal } from "./engine.js" */
/** @import { Game, News, WaitingRoom } from "./lobby.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Release } from "./release.js" */
/** @import { Outcome, Search, State } from "./state.js" */
/** @import { Aim, Wish } from "./wish.js" */

import { Api } from "./api.js";
import { Bookmarks } from "./bookmarks.js";
import { Connection } from "./connection.js";
import { Credentials } from "./credentials.js";
import { Emitter } from "./emitter.js";
import { ClientError } from "./error.js";
import { loadGame } from "./loader.js";
import { Match } from "./match.js";
import { Offers } from "./offers.js";
import { Room } from "./room.js";
import { outcomeOf, searchOf } from "./state.js";
import { stringify } from "./values.js";
import { requestFor } from "./wish.js";

/** How long the socket outlives `leave`, to say so, and to turn down a match that was just made. */
const FAREWELL_MS = 3000;

/**
 * @typedef {object} Options
 * @property {string} server The base URL, ending with `/`.
 * @property {TokenSource} [token] From the studio's own login. A function is called again when its
 *   token has expired. With none, the player is a guest.
 * @property {string[]} [keys] Raw Ed25519 public keys in hex, to trust instead of the server's.
 * @property {(release: Release) => Promise<unknown>} [prepare] Runs on each release before it is
 *   played, and can refuse it by rejecting.
 */

/** @typedef {{ connection: Connection, release: Release, game?: Game }} Line */

export class Client {
  /** @type {State} */
  state = { phase: "idle" };
  /** @type {Emitter<State>} Also fires, with the same state, when `reconnecting` changes. */
  states = new Emitter();
  /** @type {{ code: string } | undefined} `code` is the server's reason, or empty. */
  reconnecting;
  /** @type {{ id: string, name: string } | undefined} As the server last signed the player in. */
  player;

  #platform;
  #options;
  #credentials;
  #bookmarks;
  /** @type {Line | undefined} */
  #line;
  /** @type {Wish | undefined} */
  #wish;
  /** What the player last brought to a match, which a rematch brings again. */
  #payload = "";
  /** Counts changes of course, so that a download can tell that nobody wants it any more. */
  #course = 0;
  /** @type {MatchInfo | undefined} The last match that the server seated this client in. */
  #lastMatch;
  #cancelFarewell = () => {};

  /**
   * @param {Platform} platform
   * @param {Options} options
   */
  constructor(platform, options) {
    this.#platform = platform;
    this.#options = options;
    this.#credentials = new Credentials(platform.storage, options.token);
    this.#bookmarks = new Bookmarks(platform.storage);
    /** The games on offer, leaderboards and history. */
    this.api = new Api(platform, options.server, this.#credentials);
    /** Another player's offer of a rematch. */
    this.offers = new Offers(platform);
  }

  /** The name that others see, from the next game that is loaded. Empty lets the server choose. */
  get name() {
    return this.#platform.storage.get("name");
  }

  set name(name) {
    this.#platform.storage.set("name", name);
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
    this.#bookmarks.room = undefined;
    this.#pursue({ kind: "queue", gameId, mode, payload: encode(payload) });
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
    const course = this.#course;
    const { gameId } = await this.api.findRoom(code);
    if (course !== this.#course) throw ClientError.cancelled();
    await this.#promise({ kind: "join", gameId, code, payload: encode(payload) });
  }

  /**
   * Offers the last match's players a rematch, or accepts theirs. They gather in a waiting room,
   * which starts once all have asked.
   */
  async rematch() {
    const [state, last] = [this.state, this.#lastMatch];
    const matchId = this.offers.current?.matchId ?? last?.matchId;
    const gameId = matchId === last?.matchId ? last?.gameId : this.#line?.release.gameId;
    if (state.phase === "playing" && !state.match.result) {
      throw new ClientError("in-match", "the match is not over");
    }
    if (!matchId || !gameId) throw new ClientError("unknown-match", "no match has been played");
    await this.#promise({ kind: "rematch", gameId, matchId, payload: this.#payload });
  }

  declineRematch() {
    // The server's only way to decline would also take the player out of their room.
    if (!this.hasRoom) this.#tellLeaving();
    this.offers.clear();
  }

  /** Goes back to the match or the waiting room that an earlier page was in, if there is one. */
  resume() {
    const { match, room } = this.#bookmarks;
    this.#payload = room?.payload ?? "";
    if (room) this.#replaceWish({ ...room, kind: "return", outcome: {} });
    if (match && !match.isLeaving) this.#open(match.gameId, match.version);
    else if (room) this.#open(room.gameId);
  }

  /**
   * Stops loading or waiting, or leaves the waiting room. From a match, it gives up the seat for
   * good, and goes back to the player's waiting room if they have one.
   * @param {Outcome} [outcome] For the next state to carry.
   */
  leave(outcome = {}) {
    if (this.state.phase === "playing" && this.hasRoom) return this.#settle(outcome);
    this.#course++;
    this.#replaceWish(undefined);
    this.#bookmarks.room = undefined;
    this.#giveUpSeat();
    this.#tellLeaving();
    this.#cancelFarewell();
    this.#cancelFarewell = this.#platform.after(FAREWELL_MS, () => this.#hangUp());
    this.#enter({ phase: "idle", ...outcome });
  }

  #giveUpSeat() {
    const { match } = this.#bookmarks;
    if (match && this.state.phase !== "idle") this.#bookmarks.match = { ...match, isLeaving: true };
    this.#line?.connection.leave();
  }

  /** Frees the player's seat in any waiting room, or the one held for a rematch. */
  #tellLeaving() {
    this.#line?.connection.request("leave", () => {});
  }

  /**
   * @param {Aim} aim
   * @returns {Promise<void>}
   */
  #promise(aim) {
    return new Promise((resolve, reject) => this.#pursue({ ...aim, resolve, reject }));
  }

  /** @param {Wish} wish */
  #pursue(wish) {
    const line = this.#line;
    this.#replaceWish(wish);
    this.#payload = wish.payload;
    if (wish.kind !== "return") this.offers.clear();
    this.#giveUpSeat();
    // From idle, the player may have a new name, and the game a new version.
    if (this.state.phase === "idle" || line?.game?.gameId !== wish.gameId) {
      this.#open(wish.gameId);
    } else {
      this.#course++;
      this.#enter({ phase: "joining", release: line.release });
      if (line.connection.hasSignedIn && wish === this.#wish) this.#sendWish(line);
    }
  }

  /**
   * @param {Wish | undefined} wish
   * @param {ClientError} [error] For whoever awaits the old one, unless that has been resolved.
   */
  #replaceWish(wish, error = ClientError.cancelled()) {
    this.#wish?.reject?.(error);
    this.#wish = wish;
  }

  /** @param {Line} line */
  #sendWish({ connection, release }) {
    const wish = this.#wish;
    if (wish?.gameId !== release.gameId) return;
    if (wish.kind === "queue") return connection.queue(wish, release.version);
    connection.request(requestFor(wish, release.version), ({ answer, refusal }) => {
      if (wish !== this.#wish || connection !== this.#line?.connection) return;
      // Their match is being made, and settles the wish when it seats them.
      if (refusal?.code === "in-match") return;
      if (refusal) return this.#handleRefusal(refusal, release);
      this.#wish = undefined;
      this.#gather(answer, wish.kind === "return" ? wish.outcome : {});
      wish.resolve?.();
    });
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
      if (course !== this.#course) throw ClientError.cancelled();
      this.#enter({ phase: "loading", gameId, loaded, total });
    };
    const { server, keys, prepare } = this.#options;
    // The release of a match that is known to be running must be there to download.
    const isExact = !!this.#lastMatch && this.#lastMatch.matchId === this.#bookmarks.match?.matchId;
    try {
      onProgress();
      const order = { server, keys, gameId, version, isExact, onProgress };
      const { release, game } = await loadGame(this.#platform, this.api, order);
      if (course !== this.#course) return;
      await prepare?.(release);
      const wasm = await this.#platform.instantiate(release.wasm.bytes, release.wasm.path);
      const token = await this.#credentials.token();
      if (course === this.#course) this.#connect({ release, game }, wasm, token);
    } catch (cause) {
      if (course !== this.#course) return;
      const error = ClientError.from(cause, "crashed");
      if (error.code === "unknown-game") this.#bookmarks.forgetGame(gameId);
      this.#stop({ error });
    }
  }

  /**
   * @param {Omit<Line, "connection">} loaded
   * @param {object} wasm
   * @param {string} token
   */
  #connect(loaded, wasm, token) {
    const url = `${this.#options.server.replace(/^http/, "ws")}ws`;
    const listener = (/** @type {Notice} */ notice) => this.#handle(notice, line);
    const connection = new Connection(this.#platform, wasm, url, this.#credentials, listener);
    const line = { ...loaded, connection };
    this.#line = line;
    const { match } = this.#bookmarks;
    connection.start({ name: this.name, token, matchId: match?.matchId ?? "" });
    if (match?.isLeaving) connection.leave();
    this.#enter({ phase: "joining", release: line.release });
  }

  /**
   * @param {Notice} notice
   * @param {Line} line
   */
  #handle(notice, line) {
    const { state } = this;
    if (state.phase === "playing") state.match.handle(notice);
    if (notice.type === "seated" && !notice.resumed) this.#sit(notice.info, line);
    else if (notice.type === "ended") this.#end(notice.ending);
    else if (notice.type === "news") this.#hear(JSON.parse(notice.json));
    else if (state.phase === "idle") return;
    else if (notice.type === "signedIn") this.#signIn(notice, line);
    else if (notice.type === "disconnected") {
      // The attempts that follow a reason usually fail without one.
      this.#setReconnecting({ code: notice.code || (this.reconnecting?.code ?? "") });
    } else if (notice.type === "waiting") {
      this.#search(searchOf(notice.progress, this.#platform.now()), line.release);
    } else if (notice.type === "queueRefused") this.#handleRefusal(notice, line.release);
    else if (notice.type === "closed") this.#stop({ error: ClientError.refusal(notice) });
  }

  /**
   * @param {Extract<Notice, { type: "signedIn" }>} notice
   * @param {Line} line
   */
  #signIn({ player, name, inWaitingRoom }, line) {
    this.player = { id: player, name };
    this.#bookmarks.claim(player);
    this.#setReconnecting(undefined);
    if (this.#wish?.kind === "return" && !this.hasRoom) this.#stop({});
    // From then on, the session itself sends again what has had no answer.
    else if (!line.connection.hasSignedIn) this.#sendWish(line);
    else if (this.state.phase === "gathering" && !inWaitingRoom) this.#settle({});
  }

  /**
   * @param {Search} search
   * @param {Release} release
   */
  #search(search, release) {
    const { state } = this;
    if (state.phase === "gathering") {
      this.#enter({ phase: "gathering", release, room: state.room, search });
    } else if (this.#wish?.kind === "queue") {
      this.#enter({ phase: "waiting", release, mode: this.#wish.mode, search });
    }
  }

  /**
   * @param {Refusal} refusal
   * @param {Release} release
   */
  #handleRefusal(refusal, release) {
    const { code, offered } = refusal;
    const wish = this.#wish;
    const error = ClientError.refusal(refusal);
    if (code === "update" && offered && offered !== release.version) {
      if (wish) this.#open(release.gameId, offered);
      else this.#settle({});
    } else if (wish?.kind === "return") {
      this.#bookmarks.room = undefined;
      const gone = new ClientError("no-room", "the waiting room has closed");
      this.#stop({ error: code === "unknown-code" ? gone : error, ...wish.outcome });
    } else {
      this.#replaceWish(undefined, error);
      this.#settle({ error });
    }
  }

  /** @param {News} news */
  #hear({ room, removed, rematch }) {
    const { phase } = this.state;
    if (rematch) {
      if (phase === "idle") this.#tellLeaving();
      else if (!this.#wish || this.#wish.kind === "return") this.offers.receive(rematch);
    }
    // The answer to a wish is newer than any news before it.
    if (phase === "idle" || this.#wish) return;
    if (removed) {
      this.#bookmarks.room = undefined;
      if (phase === "gathering") this.#stop({ error: ClientError.refusal(removed) });
    } else if (room) this.#gather(room, undefined);
  }

  /**
   * Notes how the player's waiting room stands, and follows it to a new version.
   * @param {WaitingRoom} view
   * @param {Outcome | undefined} arrival Given when the player enters it.
   */
  #gather(view, arrival) {
    const [state, line] = [this.state, this.#line];
    const place = { code: view.code, gameId: view.game, payload: this.#payload };
    this.#bookmarks.room = place;
    this.offers.review(view);
    if (!arrival && state.phase !== "gathering") return;
    if (line?.game?.gameId !== view.game || line.game.version !== view.version) {
      this.#replaceWish({ ...place, kind: "return", outcome: arrival ?? {} });
      return void this.#open(view.game, view.version);
    }
    const room = new Room(view, line.game, (request) => this.#ask(request, view.code));
    const isSearching = state.phase === "gathering" && view.phase === "queued";
    const search = isSearching ? state.search : undefined;
    this.#enter({ phase: "gathering", release: line.release, room, search, ...arrival });
  }

  /**
   * @param {string | object} request
   * @param {string} code The room that it is meant for.
   * @returns {Promise<void>}
   */
  #ask(request, code) {
    return new Promise((resolve, reject) => {
      const isThere = () => this.state.phase === "gathering" && this.state.room.code === code;
      if (this.state.phase === "playing") throw new ClientError("in-match", "a match has begun");
      if (!isThere()) throw new ClientError("no-room", "the player is not in that room");
      this.#line?.connection.request(request, ({ answer, refusal }) => {
        if (refusal) return reject(ClientError.refusal(refusal));
        if (isThere()) this.#gather(answer, undefined);
        resolve();
      });
    });
  }

  /**
   * @param {MatchInfo} info
   * @param {Line} line
   */
  #sit(info, { connection, release }) {
    const { players: _, ...place } = info;
    const isKnown = this.#bookmarks.match?.matchId === info.matchId;
    if (isKnown && this.#bookmarks.match?.isLeaving) return;
    if (this.state.phase === "idle") {
      this.#bookmarks.match = { ...place, isLeaving: true };
      connection.leave();
      return;
    }
    this.#bookmarks.match = place;
    if (this.#bookmarks.room?.gameId !== info.gameId) this.#bookmarks.room = undefined;
    this.#lastMatch = info;
    this.offers.clear();
    // The match that a join or a rematch leads to can overtake its answer.
    if (!isKnown && this.#wish?.kind !== "create") this.#wish?.resolve?.();
    this.#replaceWish(undefined, new ClientError("in-match", "the player is in a match"));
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
    const [state, wish, bookmark] = [this.state, this.#wish, this.#bookmarks.match];
    const outcome = outcomeOf(ending, bookmark?.seat ?? 0);
    this.#bookmarks.match = undefined;
    if (wish?.kind === "return" && !bookmark?.isLeaving) wish.outcome = outcome;
    // The player had moved on from that match already.
    if (wish || state.phase === "idle") return;
    if (outcome.finished && state.phase === "playing" && state.match.isReady) {
      state.match.finish(outcome.finished.result);
    } else this.#settle(outcome);
  }

  /**
   * Goes back to the player's waiting room, if they have one. That is by joining it again, which
   * also tells the server their version.
   * @param {Outcome} outcome
   */
  #settle(outcome) {
    const { room } = this.#bookmarks;
    if (room) this.#pursue({ ...room, kind: "return", outcome });
    else this.#stop(outcome);
  }

  /**
   * Unlike `leave`, this keeps any seat, so that a reload can still go back to it.
   * @param {Outcome} outcome
   */
  #stop(outcome) {
    this.#replaceWish(undefined, outcome.error);
    this.#hangUp();
    this.#enter({ phase: "idle", ...outcome });
  }

  #hangUp() {
    const line = this.#line;
    this.#cancelFarewell();
    this.#line = undefined;
    line?.connection.close();
  }

  /** @param {State} state */
  #enter(state) {
    if (this.state.phase === "playing") this.state.match.close();
    if (state.phase === "idle" || state.phase === "loading") this.reconnecting = undefined;
    this.state = state;
    if (state.phase === "idle") this.offers.clear();
    this.states.emit(state);
  }

  /** @param {Client["reconnecting"]} reconnecting */
  #setReconnecting(reconnecting) {
    if (reconnecting?.code === this.reconnecting?.code) return;
    this.reconnecting = reconnecting;
    this.states.emit(this.state);
  }
}

/** @param {unknown} payload */
function encode(payload) {
  return payload === undefined ? "" : stringify(payload);
}
