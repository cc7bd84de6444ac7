// What the server answers over HTTP, and so before any game has been loaded.

/** @import { Credentials } from "./credentials.js" */
/** @import { Game, History, Leaderboard } from "./lobby.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Description } from "./release.js" */

import { ClientError } from "./error.js";
import { parseExactly } from "./values.js";

/** Each method rejects with the server's own code, or with `unreachable`. */
export class Api {
  #platform;
  #server;
  #credentials;

  /**
   * @param {Platform} platform
   * @param {string} server The base URL, ending with `/`.
   * @param {Credentials} credentials
   */
  constructor(platform, server, credentials) {
    this.#platform = platform;
    this.#server = server;
    this.#credentials = credentials;
  }

  /**
   * Each game in the version that this player gets, or else in the stable one.
   * @returns {Promise<{ keys: string[], guests: boolean, games: Game[] }>}
   */
  async catalogue() {
    return this.#get("games", await this.#credentials.token().catch(() => ""));
  }

  /**
   * @param {string} gameId
   * @param {number} version
   * @returns {Promise<Description>}
   */
  release(gameId, version) {
    return this.#get(`games/${encodeURIComponent(gameId)}/versions/${version}`);
  }

  /**
   * What to load, to join a waiting room. A wrong code counts as a guess.
   * @param {string} code
   * @returns {Promise<{ gameId: string, version: number }>}
   */
  async findRoom(code) {
    // Dots alone would be read as part of the path.
    if (/^\.*$/.test(code)) throw new ClientError("unknown-code", "no room has that code");
    return this.#get(`rooms/${encodeURIComponent(code)}`);
  }

  /**
   * @param {string} gameId
   * @param {{ mode?: string, after?: string }} [page] `after` is an earlier page's `next`.
   * @returns {Promise<Leaderboard>}
   */
  leaderboard(gameId, { mode, after } = {}) {
    const path = `games/${encodeURIComponent(gameId)}/leaderboard`;
    return this.#getAsPlayer(path + query({ mode, after }));
  }

  /**
   * @param {{ gameId?: string, after?: string }} [page] `after` is an earlier page's `next`.
   * @returns {Promise<History>}
   */
  history({ gameId, after } = {}) {
    return this.#getAsPlayer(`history${query({ game: gameId, after })}`);
  }

  /** @returns {Promise<{ matchId: string, gameId: string, version: number } | null>} */
  seat() {
    return this.#getAsPlayer("seat");
  }

  /** @param {string} path */
  async #getAsPlayer(path) {
    for (let token = await this.#credentials.token(); ; ) {
      try {
        const answer = await this.#get(path, token);
        this.#credentials.confirm();
        return answer;
      } catch (error) {
        if (ClientError.from(error, "other").code !== "token-expired") throw error;
        token = await this.#credentials.renew(token);
      }
    }
  }

  /**
   * @param {string} path
   * @param {string} [token]
   * @returns {Promise<any>}
   */
  async #get(path, token) {
    let answer;
    try {
      const url = `${this.#server}api/${path}`;
      const { status, bytes } = await this.#platform.download(
        url,
        token ? { Authorization: `Bearer ${token}` } : {},
      );
      answer = parseExactly(this.#platform.decodeText(bytes));
      if (status === 200) return answer;
      if (typeof answer.code !== "string") throw new Error(`HTTP ${status}`);
    } catch (error) {
      throw ClientError.from(error, "unreachable");
    }
    throw ClientError.refusal(answer);
  }
}

/** @param {Record<string, string | undefined>} fields */
function query(fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    value ? [`${name}=${encodeURIComponent(value)}`] : [],
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}
