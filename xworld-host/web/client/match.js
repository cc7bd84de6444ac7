// One player's side of a match: its views, its players and the inputs that await an answer.

/** @import { ItemListener, Match as MatchApi, Player, Presence, Receipt, Result } from "xworld" */
/** @import { Connection } from "./connection.js" */
/** @import { Clock, MatchInfo, Notice } from "./engine.js" */

import { Emitter } from "./emitter.js";
import { blend, byKey, equal, stringify } from "./values.js";

/** A reading of the clock is used for this long, so that one frame takes one call into the wasm. */
const CLOCK_READING_MS = 4;

/** @implements {MatchApi<any, unknown, unknown>} */
export class Match {
  /** @type {any} Undefined until `ready`, and always in a `ServerRoom`. */
  view;
  /** @type {Result | null} */
  result = null;
  connected = true;
  isReady = false;

  /** @type {Emitter<unknown>} */
  views = new Emitter();
  /** @type {Emitter<unknown>} */
  messages = new Emitter();
  /** @type {Emitter<{ seat: number, presence: Presence }>} */
  presences = new Emitter();
  /** @type {Emitter<number>} The seats of those who join late. */
  joins = new Emitter();
  /** @type {Emitter<Result>} */
  results = new Emitter();

  /** @type {Connection | undefined} */
  #connection;
  #hasViews;
  #now;
  /** @type {Map<number, unknown>} The server's recent views, by serial. */
  #frames = new Map();
  #newestSerial = 0;
  /** @type {Map<number, (receipt: Receipt) => void>} */
  #unanswered = new Map();
  /** @type {Clock} */
  #clock = { serverTimeMs: 0, roundTripMs: 0, blend: null };
  #clockReadMs = -Infinity;
  #becomeReady = () => {};

  /**
   * @param {Connection} connection
   * @param {MatchInfo} info
   * @param {() => number} now
   */
  constructor(connection, info, now) {
    this.#connection = connection;
    this.#hasViews = connection.hasViews;
    this.#now = now;
    this.matchId = info.matchId;
    this.mode = info.mode;
    this.seat = info.seat;
    this.spectating = info.spectating ?? false;
    this.players = info.players;
    /** @type {(name: string) => any} */
    this.table = (name) => connection.table(name);
    /** @type {Promise<void>} Resolves with the first view, if the game has views. */
    this.ready = new Promise((resolve) => {
      this.#becomeReady = () => {
        this.isReady = true;
        resolve();
      };
    });
    if (!this.#hasViews) this.#becomeReady();
  }

  get serverTime() {
    return this.#readClock().serverTimeMs ?? 0;
  }

  get roundTrip() {
    return this.#readClock().roundTripMs;
  }

  /**
   * @param {unknown} input A `Game`'s input, or a `ServerRoom`'s opcode.
   * @param {Uint8Array} [bytes]
   * @returns {Promise<Receipt>}
   */
  send(input, bytes) {
    /** @type {(receipt: Receipt) => void} */
    let answer = () => {};
    const receipt = new Promise((resolve) => {
      answer = resolve;
    });
    const onSent = (/** @type {Notice | undefined} */ notice) => {
      if (notice?.type === "sent") this.#unanswered.set(notice.input, answer);
      else if (notice?.type === "notSent") answer(refusal(notice.code, notice.reason));
      else answer(refusal("unsent", "the player is in no match"));
    };
    if (this.spectating) answer(refusal("unsent", "a spectator cannot play"));
    else if (!this.#connection) onSent(undefined);
    else if (this.#hasViews) this.#connection.send(0, stringify(input), onSent);
    else if (isOpcode(input) && bytes instanceof Uint8Array) {
      this.#connection.send(input, bytes, onSent);
    } else answer(refusal("malformed", "a message is an opcode up to 65535 and a Uint8Array"));
    return receipt;
  }

  /**
   * @template T
   * @param {(view: any) => T} select
   * @returns {T}
   */
  smooth(select) {
    const [from, to, share] = this.#readClock().blend ?? [0, 0, 1];
    // A listener can run before all the frames of a message have been handed over.
    if (!this.#frames.has(from) || !this.#frames.has(to)) return select(this.view);
    return blend(select(this.#frames.get(from)), select(this.#frames.get(to)), share);
  }

  /**
   * @template T
   * @param {(view: any) => T} select
   * @param {(value: T, previous: T | undefined) => void} listener
   */
  watch(select, listener) {
    let value = select(this.view);
    const stop = this.views.listen((view) => {
      const previous = value;
      value = select(view);
      if (!equal(value, previous)) listener(value, previous);
    });
    listener(value, undefined);
    return stop;
  }

  /**
   * @template T
   * @param {(view: any) => readonly T[] | Record<string, T>} select
   * @param {ItemListener<T>} listener
   */
  watchItems(select, listener) {
    /** @type {Map<string, T>} */
    let known = new Map();
    return this.watch(select, (items) => {
      const [before, after] = [known, byKey(items, listener.key)];
      known = after;
      for (const [key, item] of before) {
        if (!after.has(key)) listener.removed?.(item, key);
      }
      for (const [key, item] of after) {
        if (!before.has(key)) listener.added?.(item, key);
        else if (!equal(item, before.get(key))) listener.changed?.(item, key);
      }
    });
  }

  /** @param {Notice} notice */
  handle(notice) {
    switch (notice.type) {
      case "seated":
        this.connected = true;
        for (const [seat, player] of notice.info.players.entries()) this.#setPlayer(seat, player);
        break;
      case "joined":
        this.#setPlayer(notice.seat, notice.player);
        break;
      case "disconnected":
        this.connected = false;
        break;
      case "presence":
        this.#setPresence(notice.seat, notice.presence);
        break;
      case "frame":
        this.#frames.set(notice.serial, notice.view);
        this.#newestSerial = notice.serial;
        break;
      case "view":
        this.#show(notice.predicted, notice.oldest);
        break;
      case "gameEvent":
        this.messages.emit(notice.event);
        break;
      case "message":
        this.messages.emit(message(notice.opcode, notice.bytes));
        break;
      case "accepted": {
        const { input, reply } = notice;
        const isRaw = reply && !this.#hasViews;
        this.#answer(input, { accepted: true, reply: isRaw ? message(reply[0], reply[1]) : reply });
        break;
      }
      case "inputRefused":
        this.#answer(notice.input, refusal("refused", notice.reason));
        break;
    }
  }

  /** @param {Result} result */
  finish(result) {
    this.result = result;
    this.results.emit(result);
  }

  /** Lets go of the connection and of every listener. The last view stays readable. */
  close() {
    this.#connection = undefined;
    this.connected = false;
    for (const input of this.#unanswered.keys()) {
      this.#answer(input, refusal("refused", "the match ended before the server answered"));
    }
    for (const emitter of [this.views, this.messages, this.presences, this.joins, this.results]) {
      emitter.clear();
    }
  }

  /**
   * @param {unknown} predicted
   * @param {number} oldestSerial
   */
  #show(predicted, oldestSerial) {
    for (const serial of this.#frames.keys()) {
      if (serial < oldestSerial) this.#frames.delete(serial);
    }
    this.#clockReadMs = -Infinity;
    this.view = predicted ?? this.#frames.get(this.#newestSerial);
    this.#becomeReady();
    this.views.emit(this.view);
  }

  #readClock() {
    if (this.#now() - this.#clockReadMs >= CLOCK_READING_MS) {
      this.#clock = this.#connection?.clock() ?? this.#clock;
      this.#clockReadMs = this.#now();
    }
    return this.#clock;
  }

  /**
   * @param {number} seat
   * @param {Player} player
   */
  #setPlayer(seat, player) {
    if (seat < this.players.length) return this.#setPresence(seat, player.presence);
    this.players[seat] = player;
    this.joins.emit(seat);
  }

  /**
   * @param {number} seat
   * @param {Presence} presence
   */
  #setPresence(seat, presence) {
    if (this.players[seat].presence === presence) return;
    this.players[seat] = { ...this.players[seat], presence };
    this.presences.emit({ seat, presence });
  }

  /**
   * @param {number} input
   * @param {Receipt} receipt
   */
  #answer(input, receipt) {
    this.#unanswered.get(input)?.(receipt);
    this.#unanswered.delete(input);
  }
}

/**
 * @param {"refused" | "malformed" | "unsent"} code
 * @param {string} reason
 * @returns {Receipt}
 */
function refusal(code, reason) {
  return { accepted: false, code, reason };
}

/**
 * @param {number} opcode
 * @param {number[]} bytes
 */
function message(opcode, bytes) {
  return { opcode, bytes: Uint8Array.from(bytes) };
}

/**
 * @param {unknown} value
 * @returns {value is number}
 */
function isOpcode(value) {
  return typeof value === "number" && (value & 0xffff) === value;
}
