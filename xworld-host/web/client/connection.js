// Gives the session inside a game's wasm a socket and a timer. The session decides when to
// connect, retry and ping; this only does as it says.

/** @import { Clock, Exports, Notice } from "./engine.js" */
/** @import { Platform, Socket } from "./platform.js" */

import { call, INTERFACE_VERSION, Op } from "./engine.js";
import { ClientError } from "./error.js";

export class Connection {
  /** Whether the wasm is a `Game`'s, and not a `ServerRoom`'s. */
  hasViews = false;

  #platform;
  #wasm;
  #url;
  #listener;
  /** @type {Socket | undefined} */
  #socket;
  #cancelTimer = () => {};
  /** @type {Notice[]} */
  #undelivered = [];
  #isDelivering = false;
  #isClosed = false;

  /**
   * @param {Platform} platform
   * @param {object} wasm A fresh instance's exports.
   * @param {string} url
   * @param {(notice: Notice) => void} listener A wasm that traps is reported as `closed`.
   */
  constructor(platform, wasm, url, listener) {
    this.#platform = platform;
    this.#wasm = /** @type {Exports} */ (wasm);
    this.#url = url;
    this.#listener = listener;
  }

  /** @param {{ name: string, token: string, matchId: string }} player */
  start({ name, token, matchId }) {
    const seed = Math.random() * 2 ** 32;
    const [started] = this.#run(Op.start, [matchId, token, name].join("\n"), seed);
    if (started?.type !== "started" || started.interface !== INTERFACE_VERSION) {
      this.close();
      throw new ClientError("incompatible", "the game was built for another version of XWorld");
    }
    this.hasViews = started.hasViews;
    this.#deliver();
  }

  /**
   * @param {string} gameId
   * @param {number} version
   * @param {string} payload JSON, or empty.
   */
  queue(gameId, version, payload) {
    this.#handle(Op.queue, `${gameId}\n${payload}`, version);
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

  /** The listener hears nothing more. */
  close() {
    this.#isClosed = true;
    this.#undelivered = [];
    this.#cancelTimer();
    this.#dropSocket();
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
      this.close();
      this.#undelivered.push({ type: "closed", code: "crashed", reason: String(error) });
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
      this.#socket = this.#platform.connect(this.#url, {
        opened: () => this.#handle(Op.opened),
        received: (bytes) => this.#handle(Op.received, bytes),
        closed: () => this.#handle(Op.closed),
      });
    } else if (notice.type === "disconnected" || notice.type === "closed") {
      this.#dropSocket();
    } else if (notice.type === "wake") {
      this.#cancelTimer();
      if (notice.inMs === null) return;
      this.#cancelTimer = this.#platform.after(Math.ceil(notice.inMs), () => this.#handle(Op.wake));
    }
  }

  /** A listener may send, and what follows from that must wait behind what came before it. */
  #deliver() {
    if (this.#isDelivering) return;
    this.#isDelivering = true;
    try {
      for (let next = this.#undelivered.shift(); next; next = this.#undelivered.shift()) {
        this.#listener(next);
      }
    } finally {
      this.#isDelivering = false;
    }
  }

  #dropSocket() {
    this.#socket?.close();
    this.#socket = undefined;
  }
}
