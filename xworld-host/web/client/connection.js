// Gives the session inside a game's wasm a socket and a timer. The session decides when to
// connect, retry and ping; this does as it says, and fetches a new token when one has expired.

/** @import { Credentials } from "./credentials.js" */
/** @import { Clock, Exports, Notice, Refusal } from "./engine.js" */
/** @import { Platform, Socket } from "./platform.js" */

import { call, INTERFACE_VERSION, Op } from "./engine.js";
import { ClientError } from "./error.js";

const CLOSED = { code: "cancelled", reason: "the connection closed before the server answered" };

/** @typedef {(reply: { answer?: any, refusal?: Refusal }) => void} ReplyListener */

export class Connection {
  /** Whether the wasm is a `Game`'s, and not a `ServerRoom`'s. */
  hasViews = false;
  /** Set once the listener has heard its first `signedIn`. */
  hasSignedIn = false;

  #platform;
  #wasm;
  #url;
  #credentials;
  #listener;
  #token = "";
  /** No socket is opened meanwhile, since it would offer the old token. */
  #isRenewing = false;
  #wantsSocket = false;
  /** @type {Map<number, ReplyListener>} */
  #unanswered = new Map();
  /** @type {Socket | undefined} */
  #socket;
  /** @type {Map<string, unknown[]> | undefined} Those that have been read, if the game has any. */
  #tables;
  #cancelTimer = () => {};
  /** @type {Notice[]} */
  #undelivered = [];
  #isDelivering = false;
  #isClosed = false;

  /**
   * @param {Platform} platform
   * @param {object} wasm A fresh instance's exports.
   * @param {string} url
   * @param {Credentials} credentials
   * @param {(notice: Notice) => void} listener A wasm that traps, or a token that cannot be
   *   renewed, is reported as `closed`.
   */
  constructor(platform, wasm, url, credentials, listener) {
    this.#platform = platform;
    this.#wasm = /** @type {Exports} */ (wasm);
    this.#url = url;
    this.#credentials = credentials;
    this.#listener = listener;
  }

  /**
   * @param {{ name: string, token: string, matchId: string }} player
   * @param {Uint8Array} [tables] The release's, if it has any.
   */
  start({ name, token, matchId }, tables) {
    if (tables) {
      this.#tables = new Map();
      this.#run(Op.loadTables, tables);
    }
    this.#token = token;
    const seed = Math.random() * 2 ** 32;
    const [started] = this.#run(Op.start, [matchId, token.trim(), name].join("\n"), seed);
    if (started?.type !== "started" || started.interface !== INTERFACE_VERSION) {
      this.close();
      throw new ClientError("incompatible", "the game was built for another version of XWorld");
    }
    this.hasViews = started.hasViews;
    this.#deliver();
  }

  /**
   * @param {{ gameId: string, mode: string, payload: string }} ticket `payload` is JSON, or empty.
   * @param {number} version
   */
  queue({ gameId, mode, payload }, version) {
    this.#handle(Op.queue, [gameId, mode, payload].join("\n"), version);
  }

  /**
   * Asks the lobby, once connected and in no match. A promise would not do for the reply, which has
   * to be heard in its place among the notices.
   * @param {string | object} request
   * @param {ReplyListener} onReply Runs exactly once, and never before this returns.
   */
  request(request, onReply) {
    const [notice] = this.#run(Op.request, JSON.stringify(request));
    if (notice?.type === "requested") this.#unanswered.set(notice.request, onReply);
    else refuseSoon(onReply, notice?.type === "notSent" ? notice : CLOSED);
    this.#deliver();
  }

  /** Stops waiting and gives up the seat, whichever applies. */
  leave() {
    this.#handle(Op.cancel);
    this.#handle(Op.leave);
  }

  /**
   * @param {number} opcode
   * @param {Uint8Array | string} input
   * @param {(notice: Notice | undefined) => void} onSent Runs before anything follows from it.
   */
  send(opcode, input, onSent) {
    onSent(this.#run(Op.send, input, opcode)[0]);
    this.#deliver();
  }

  /** @returns {Clock | undefined} Nothing once closed. */
  clock() {
    if (this.#isClosed) return undefined;
    const [notice] = call(this.#platform, this.#wasm, Op.clock).notices;
    return notice.type === "clock" ? notice : undefined;
  }

  /**
   * It works after closing too.
   * @param {string} name
   */
  table(name) {
    const rows = this.#tables?.get(name) ?? this.#readTable(name);
    if (!rows) throw new Error(`the game has no table \`${name}\` for players`);
    this.#tables?.set(name, rows);
    return rows;
  }

  /** @param {string} name */
  #readTable(name) {
    const [notice] = this.#tables ? call(this.#platform, this.#wasm, Op.table, name).notices : [];
    return notice?.type === "table" ? notice.rows : null;
  }

  /** The listener hears nothing more. */
  close() {
    this.#isClosed = true;
    this.#undelivered = [];
    this.#cancelTimer();
    this.#dropSocket();
    for (const onReply of this.#unanswered.values()) refuseSoon(onReply, CLOSED);
    this.#unanswered.clear();
  }

  /**
   * @param {number} op
   * @param {Uint8Array | string} [argument]
   * @param {number} [number]
   */
  #handle(op, argument, number) {
    this.#run(op, argument, number);
    this.#deliver();
  }

  /**
   * @param {number} op
   * @param {Uint8Array | string} [argument]
   * @param {number} [number]
   * @returns {Notice[]}
   */
  #run(op, argument, number) {
    if (this.#isClosed) return [];
    let answer;
    try {
      answer = call(this.#platform, this.#wasm, op, argument, number);
    } catch (error) {
      this.#fail("crashed", String(error));
      return [];
    }
    for (const bytes of answer.transmit) this.#socket?.send(bytes);
    for (const notice of answer.notices) this.#obey(notice);
    this.#undelivered.push(...answer.notices);
    return answer.notices;
  }

  /** @param {Notice} notice */
  #obey(notice) {
    if (notice.type === "connect") {
      this.#wantsSocket = true;
      this.#openSocket();
    } else if (notice.type === "signedIn") {
      this.#credentials.confirm(notice.token);
    } else if (notice.type === "disconnected" || notice.type === "closed") {
      this.#dropSocket();
      if (notice.code === "token-expired") this.#renewToken();
    } else if (notice.type === "wake") {
      this.#cancelTimer();
      if (notice.inMs === null) return;
      this.#cancelTimer = this.#platform.after(Math.ceil(notice.inMs), () => this.#handle(Op.wake));
    }
  }

  async #renewToken() {
    this.#isRenewing = true;
    try {
      this.#token = await this.#credentials.renew(this.#token);
    } catch (error) {
      const { code, message } = ClientError.from(error, "no-token");
      if (!this.#isClosed) this.#fail(code, message);
    }
    this.#isRenewing = false;
    this.#handle(Op.setToken, this.#token.trim());
    this.#openSocket();
  }

  /**
   * @param {string} code
   * @param {string} reason
   */
  #fail(code, reason) {
    this.close();
    this.#undelivered.push({ type: "closed", code, reason });
  }

  /** A listener may send, and what follows from that must wait behind what came before it. */
  #deliver() {
    if (this.#isDelivering) return;
    this.#isDelivering = true;
    try {
      for (let next = this.#undelivered.shift(); next; next = this.#undelivered.shift()) {
        if (next.type === "answered")
          this.#reply(next.request, { answer: JSON.parse(next.json || "null") });
        else if (next.type === "requestRefused") this.#reply(next.request, { refusal: next });
        else this.#listener(next);
        if (next.type === "signedIn") this.hasSignedIn = true;
      }
    } finally {
      this.#isDelivering = false;
    }
  }

  /**
   * @param {number} request
   * @param {Parameters<ReplyListener>[0]} reply
   */
  #reply(request, reply) {
    const onReply = this.#unanswered.get(request);
    this.#unanswered.delete(request);
    onReply?.(reply);
  }

  #openSocket() {
    if (!this.#wantsSocket || this.#isRenewing || this.#socket) return;
    this.#socket = this.#platform.connect(this.#url, {
      opened: () => this.#handle(Op.opened),
      received: (bytes) => this.#handle(Op.received, bytes),
      closed: () => this.#handle(Op.closed),
    });
  }

  #dropSocket() {
    this.#wantsSocket = false;
    this.#socket?.close();
    this.#socket = undefined;
  }
}

/**
 * @param {ReplyListener} onReply
 * @param {Refusal} refusal
 */
function refuseSoon(onReply, refusal) {
  Promise.resolve({ refusal }).then(onReply);
}
