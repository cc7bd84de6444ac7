// Another player's offer of a rematch, for as long as it stands.

/** @import { RematchOffer, WaitingRoom } from "./lobby.js" */
/** @import { Platform } from "./platform.js" */

import { Emitter } from "./emitter.js";

/** The server holds a seat for this long, and does not say when it stops. */
const LIFETIME_MS = 60_000;

export class Offers {
  /** @type {RematchOffer | undefined} Answer it with the client's `rematch` or `declineRematch`. */
  current;
  /** @type {Emitter<RematchOffer | undefined>} */
  changes = new Emitter();

  #platform;
  #cancelExpiry = () => {};
  /** Whether the player's own waiting room was last seen waiting for their answer. */
  #isAwaited = false;

  /** @param {Platform} platform */
  constructor(platform) {
    this.#platform = platform;
  }

  /** @param {RematchOffer} offer */
  receive(offer) {
    this.#cancelExpiry();
    this.#cancelExpiry = this.#platform.after(LIFETIME_MS, () => this.clear());
    this.current = offer;
    this.changes.emit(offer);
  }

  /**
   * An offer from within the player's room goes once they are ready, or it is called off.
   * @param {WaitingRoom} room
   */
  review({ isRematch, seats, you }) {
    const isAwaited = isRematch && seats.some((member) => member?.id === you && !member.ready);
    if (this.#isAwaited && !isAwaited) this.clear();
    this.#isAwaited = isAwaited;
  }

  clear() {
    this.#cancelExpiry();
    this.#isAwaited = false;
    if (!this.current) return;
    this.current = undefined;
    this.changes.emit(undefined);
  }
}
