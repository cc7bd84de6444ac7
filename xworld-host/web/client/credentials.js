// The token that a player signs in with: a studio's own, or else the one given to a guest.

/** @import { Storage } from "./platform.js" */

import { ClientError } from "./error.js";

/** A login whose clock is wrong makes tokens that are all new, and all expired. */
const MOST_RENEWALS_IN_A_ROW = 3;

/** @typedef {string | (() => string | Promise<string>)} TokenSource */

export class Credentials {
  #storage;
  #source;
  /** @type {Promise<string> | undefined} A studio's token is never stored. */
  #current;
  #renewals = 0;

  /**
   * @param {Storage} storage
   * @param {TokenSource} [source]
   */
  constructor(storage, source) {
    this.#storage = storage;
    this.#source = source;
  }

  /** Empty for someone who has yet to become a guest. */
  async token() {
    const source = this.#source;
    if (!source) return this.#storage.get("token");
    if (typeof source === "string") return source;
    this.#current ??= (async () => source())().catch((error) => {
      this.#current = undefined;
      throw ClientError.from(error, "no-token");
    });
    return this.#current;
  }

  /**
   * Gives another token, or rejects with `token-expired`.
   * @param {string} expired
   */
  async renew(expired) {
    const held = this.#current;
    // The socket and a request over HTTP can both hear of one expiry.
    if ((await held) === expired && held === this.#current) {
      this.#current = undefined;
      this.#renewals++;
    }
    const token = this.#renewals > MOST_RENEWALS_IN_A_ROW ? expired : await this.token();
    if (token !== expired) return token;
    this.#renewals = 0;
    throw new ClientError("token-expired", "the token has expired, and there is no other");
  }

  /**
   * The server has accepted the token.
   * @param {string} [issued] What it says to use next time.
   */
  confirm(issued) {
    this.#renewals = 0;
    if (issued && !this.#source) this.#storage.set("token", issued);
  }
}
