// Runs a presentation for one match: makes its context, calls its hooks and frees what it used.

/** @import { Context, Presentation, Result } from "xworld" */
/** @import { Match } from "../client/match.js" */
/** @import { Release } from "../client/release.js" */
/** @import { Script } from "./script.js" */

import { ClientError } from "../client/error.js";
import { assetsOf } from "./assets.js";
import { importScript, isFailedImport, scriptError } from "./script.js";

/** A hidden tab paints nothing, and its return should not look like one long frame. */
const LONGEST_FRAME_SECONDS = 0.25;
const FILL = "position: absolute; inset: 0; width: 100%; height: 100%;";

/**
 * What the page around a stage does for it.
 * @typedef {object} Surroundings
 * @property {string} language
 * @property {() => boolean} hasRoom
 * @property {(error?: ClientError) => void} exit
 * @property {() => void} playAgain
 * @property {() => void} rematch
 * @property {(result: Result) => void} showResult For a presentation with no `onEnd`.
 * @property {(dt: number) => number} [pace] Changes the time that a frame is said to have taken.
 */

export class Stage {
  #surroundings;
  #closing = new AbortController();
  #host = document.createElement("div");
  #root = document.createElement("div");
  /** @type {HTMLCanvasElement | undefined} */
  #canvas;
  /** @type {Script | undefined} Set once `onEnter` has been called. */
  #script;
  /** @type {((hooks: Presentation) => unknown)[] | undefined} Calls that wait for `onEnter`. */
  #held = [];

  /**
   * @param {HTMLElement} container
   * @param {Release} release
   * @param {Match} match
   * @param {Surroundings} surroundings
   */
  constructor(container, release, match, surroundings) {
    this.match = match;
    this.#surroundings = surroundings;
    // A shadow tree keeps rules out, and `all` stops what would be inherited.
    this.#host.style.cssText = `all: initial; ${FILL} contain: strict;`;
    this.#root.style.cssText = FILL;
    this.#host.attachShadow({ mode: "open" }).append(this.#root);
    container.append(this.#host);

    match.messages.listen((event) => this.#call((hooks) => hooks.onMessage?.(event)));
    match.presences.listen(({ seat, presence }) =>
      this.#call((hooks) => hooks.onPresence?.(seat, presence)),
    );
    match.joins.listen((seat) => this.#call((hooks) => hooks.onJoin?.(seat)));
    match.results.listen((result) =>
      this.#call((hooks) => (hooks.onEnd ?? surroundings.showResult)(result)),
    );
    this.#enter(release).catch((error) => this.#fail(error));
  }

  close() {
    try {
      this.#script?.hooks.onExit?.();
    } catch (error) {
      // The lobby is in the middle of a change, so it hears of this afterwards.
      const failure = this.#explain(error);
      queueMicrotask(() => this.#surroundings.exit(failure));
    }
    this.#closing.abort();
    this.#host.remove();
  }

  get #isOpen() {
    return !this.#closing.signal.aborted;
  }

  /** @param {Release} release */
  async #enter(release) {
    const [script] = await Promise.all([importScript(release), this.match.ready]);
    if (!this.#isOpen) return;
    this.#script = script;
    this.#catchStrayErrors(script.url);
    await script.hooks.onEnter(this.#context(release));

    const held = this.#held ?? [];
    this.#held = undefined;
    const showView = () => this.#call((hooks) => hooks.onView?.(this.match.view));
    this.match.views.listen(showView);
    if (this.match.view !== undefined) showView();
    for (const call of held) this.#call(call);
    this.#animate(undefined);
  }

  /**
   * @param {Release} release
   * @returns {Context}
   */
  #context(release) {
    const { match } = this;
    const { signal } = this.#closing;
    const canvas = () => this.#canvas ?? this.#addCanvas();
    const { language, hasRoom } = this.#surroundings;
    return {
      matchId: match.matchId,
      mode: match.mode,
      seat: match.seat,
      spectating: match.spectating,
      players: match.players,
      root: this.#root,
      signal,
      language,
      get hasRoom() {
        return hasRoom();
      },
      get canvas() {
        return canvas();
      },
      get view() {
        return match.view;
      },
      get serverTime() {
        return match.serverTime;
      },
      get roundTrip() {
        return match.roundTrip;
      },
      get connected() {
        return match.connected;
      },
      get result() {
        return match.result;
      },
      /** @type {Match["send"]} */
      async send(input, bytes) {
        const receipt = await match.send(input, bytes);
        // Most callers ignore the receipt, and this one means a bug in the presentation.
        if (!receipt.accepted && receipt.code === "malformed") console.error(receipt.reason);
        return receipt;
      },
      table: (name) => match.table(name),
      smooth: (select) => match.smooth(select),
      watch: (select, listener) => match.watch(select, listener),
      watchItems: (select, listener) => match.watchItems(select, listener),
      asset: assetsOf(release, signal),
      // Deferred, so that the hook that asks is not cut short by its own `onExit`.
      exit: () => queueMicrotask(() => this.#isOpen && this.#surroundings.exit()),
      playAgain: () => queueMicrotask(() => this.#isOpen && this.#surroundings.playAgain()),
      rematch: () => queueMicrotask(() => this.#isOpen && this.#surroundings.rematch()),
    };
  }

  #addCanvas() {
    this.#canvas = document.createElement("canvas");
    this.#canvas.style.cssText = FILL;
    this.#root.before(this.#canvas);
    this.#fitCanvas();
    return this.#canvas;
  }

  #fitCanvas() {
    const canvas = this.#canvas;
    if (!canvas) return;
    const width = Math.round(this.#host.clientWidth * devicePixelRatio);
    const height = Math.round(this.#host.clientHeight * devicePixelRatio);
    // Setting either clears the canvas, even to the value that it has.
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
  }

  /** @param {number | undefined} lastMs */
  #animate(lastMs) {
    requestAnimationFrame((nowMs) => {
      if (!this.#isOpen) return;
      const dt = Math.min((nowMs - (lastMs ?? nowMs)) / 1000, LONGEST_FRAME_SECONDS);
      this.#animate(nowMs);
      this.#fitCanvas();
      this.#call((hooks) => hooks.onUpdate?.(this.#surroundings.pace?.(dt) ?? dt));
    });
  }

  /**
   * Catches what the presentation throws outside its hooks: in listeners, timers and promises.
   * Extensions throw on this page too, so an error has to be traced to the script.
   * @param {string} url
   */
  #catchStrayErrors(url) {
    const { signal } = this.#closing;
    const check = (/** @type {any} */ error, file = "") => {
      if (`${file} ${error?.stack}`.includes(url) || isFailedImport(error)) this.#fail(error);
    };
    addEventListener("error", (event) => check(event.error, event.filename), { signal });
    addEventListener("unhandledrejection", (event) => check(event.reason), { signal });
  }

  /** @param {(hooks: Presentation) => unknown} call */
  #call(call) {
    if (this.#held) this.#held.push(call);
    else if (this.#script && this.#isOpen) {
      try {
        const returned = call(this.#script.hooks);
        if (returned instanceof Promise) returned.catch((error) => this.#fail(error));
      } catch (error) {
        this.#fail(error);
      }
    }
  }

  /** @param {unknown} error */
  #fail(error) {
    const failure = this.#explain(error);
    if (!this.#isOpen) return;
    // `onExit` is likely to fail as well now, which would hide the cause.
    const { exit } = this.#surroundings;
    this.#surroundings = { ...this.#surroundings, exit() {} };
    exit(failure);
  }

  /** @param {unknown} error */
  #explain(error) {
    return this.#script ? scriptError(error, this.#script) : ClientError.from(error, "crashed");
  }
}
