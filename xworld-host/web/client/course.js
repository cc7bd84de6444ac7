// A client's state machine: where the player is, and how their wishes and the server's notices move
// them on. It calls for another release whenever the server's answer names one.

/** @import { Bookmarks } from "./bookmarks.js" */
/** @import { Ending, MatchInfo, Notice, Refusal } from "./engine.js" */
/** @import { Dialler, Line } from "./dialler.js" */
/** @import { News, WaitingRoom } from "./lobby.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Release } from "./release.js" */
/** @import { Outcome, Search, State } from "./state.js" */
/** @import { Wish } from "./wish.js" */

import { Emitter } from "./emitter.js";
import { ClientError } from "./error.js";
import { Match } from "./match.js";
import { Offers } from "./offers.js";
import { Room } from "./room.js";
import { outcomeOf, searchOf } from "./state.js";
import { requestFor } from "./wish.js";

export class Course {
  /** @type {State} */
  state = { phase: "idle" };
  /** @type {Emitter<State>} */
  states = new Emitter();
  /** @type {{ code: string } | undefined} */
  reconnecting;
  /** @type {{ id: string, name: string } | undefined} */
  player;
  /** @type {MatchInfo | undefined} The last match that the server seated this client in. */
  lastMatch;
  /** What the player last brought to a match, which a rematch brings again. */
  payload = "";

  #now;
  #dialler;
  #bookmarks;
  /** @type {Wish | undefined} */
  #wish;

  /**
   * @param {Platform} platform
   * @param {Dialler} dialler
   * @param {Bookmarks} bookmarks
   */
  constructor(platform, dialler, bookmarks) {
    this.#now = platform.now;
    this.#dialler = dialler;
    this.#bookmarks = bookmarks;
    this.offers = new Offers(platform);
    dialler.notices.listen(({ notice, line }) => this.#handle(notice, line));
  }

  resume() {
    const { match, room } = this.#bookmarks;
    this.payload = room?.payload ?? "";
    if (room) this.#replaceWish({ ...room, kind: "return", outcome: {} });
    if (match && !match.isLeaving) this.#open(match.gameId, match.version);
    else if (room) this.#open(room.gameId);
  }

  /** @param {{ gameId: string, version: number }} seat One that no bookmark names. */
  takeSeat({ gameId, version }) {
    this.#bookmarks.match = undefined;
    this.#open(gameId, version);
  }

  /** @param {Outcome} outcome */
  leave(outcome) {
    if (this.state.phase === "playing" && this.#bookmarks.room) return this.#settle(outcome);
    this.#replaceWish(undefined);
    this.#bookmarks.room = undefined;
    this.#giveUpSeat();
    this.tellLeaving();
    this.#dialler.hangUpSoon();
    this.#enter({ phase: "idle", ...outcome });
  }

  #giveUpSeat() {
    const { match } = this.#bookmarks;
    if (match && this.state.phase !== "idle") this.#bookmarks.match = { ...match, isLeaving: true };
    this.#dialler.line?.connection.leave();
  }

  /** Frees the player's seat in any waiting room, or the one held for a rematch. */
  tellLeaving() {
    this.#dialler.line?.connection.request("leave", () => {});
  }

  /** @param {Wish} wish */
  pursue(wish) {
    const line = this.#dialler.line;
    this.#replaceWish(wish);
    if (wish.kind === "queue") this.#bookmarks.room = undefined;
    this.payload = wish.payload;
    if (wish.kind !== "return") this.offers.clear();
    this.#giveUpSeat();
    // From idle, the player may have a new name, and the game a new version.
    if (this.state.phase === "idle" || line?.game?.gameId !== wish.gameId) {
      this.#open(wish.gameId);
    } else {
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
      if (wish !== this.#wish || connection !== this.#dialler.line?.connection) return;
      // Their match is being made, and settles the wish when it seats them.
      if (refusal?.code === "in-match") return;
      if (refusal) return this.#handleRefusal(refusal, release);
      this.#wish = undefined;
      this.#gather(answer, wish.kind === "return" ? wish.outcome : {});
      wish.resolve?.();
    });
  }

  /**
   * @param {string} gameId
   * @param {number} [version] By default, the one on offer.
   */
  #open(gameId, version) {
    // The release of a match that is known to be running must be there to download.
    const isExact = !!this.lastMatch && this.lastMatch.matchId === this.#bookmarks.match?.matchId;
    this.#dialler.dial({
      gameId,
      version,
      isExact,
      onProgress: (loaded, total) => this.#enter({ phase: "loading", gameId, loaded, total }),
      onConnecting: ({ release }) => this.#enter({ phase: "joining", release }),
      onFailure: (error) => {
        if (error.code === "unknown-game") this.#bookmarks.forgetGame(gameId);
        this.#stop({ error });
      },
    });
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
      this.#search(searchOf(notice.progress, this.#now()), line.release);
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
    if (this.#wish?.kind === "return" && !this.#bookmarks.room) this.#stop({});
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
    } else if (state.phase === "joining" || state.phase === "waiting") {
      // A match that a studio has made is waiting for its other players.
      this.#enter({ phase: "waiting", release, mode: "", search });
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
      if (phase === "idle") this.tellLeaving();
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
    const [state, line] = [this.state, this.#dialler.line];
    const place = { code: view.code, gameId: view.game, payload: this.payload };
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
      this.#dialler.line?.connection.request(request, ({ answer, refusal }) => {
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
    this.lastMatch = info;
    this.offers.clear();
    // The match that a join or a rematch leads to can overtake its answer.
    if (!isKnown && this.#wish?.kind !== "create") this.#wish?.resolve?.();
    this.#replaceWish(undefined, new ClientError("in-match", "the player is in a match"));
    const { gameId, version } = release;
    if (gameId === info.gameId && version >= info.firstVersion && version <= info.version) {
      const match = new Match(connection, info, this.#now);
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
    if (room) this.pursue({ ...room, kind: "return", outcome });
    else this.#stop(outcome);
  }

  /**
   * Unlike `leave`, this keeps any seat, so that a reload can still go back to it.
   * @param {Outcome} outcome
   */
  #stop(outcome) {
    this.#replaceWish(undefined, outcome.error);
    this.#dialler.hangUp();
    this.#enter({ phase: "idle", ...outcome });
  }

  /** @param {State} state */
  #enter(state) {
    if (this.state.phase === "playing") this.state.match.close();
    if (state.phase === "idle" || state.phase === "loading") this.reconnecting = undefined;
    this.state = state;
    if (state.phase === "idle") this.offers.clear();
    this.states.emit(state);
  }

  /** @param {Course["reconnecting"]} reconnecting */
  #setReconnecting(reconnecting) {
    if (reconnecting?.code === this.reconnecting?.code) return;
    this.reconnecting = reconnecting;
    this.states.emit(this.state);
  }
}
