// From a game's id to its verified release, at the version that is called for.

/** @import { Api } from "./api.js" */
/** @import { Game } from "./lobby.js" */
/** @import { Platform } from "./platform.js" */
/** @import { Release } from "./release.js" */

import { ClientError } from "./error.js";
import { loadRelease } from "./release.js";

/**
 * @typedef {object} Order
 * @property {string} server
 * @property {string[]} [keys] By default, the server's.
 * @property {string} gameId
 * @property {number} [version] By default, the one on offer.
 * @property {boolean} isExact Whether to fail if `version` has been withdrawn.
 * @property {(loaded: number, total: number) => void} onProgress In bytes. Throw to cancel.
 */

/**
 * @param {Platform} platform
 * @param {Api} api
 * @param {Order} order
 * @returns {Promise<{ release: Release, game?: Game }>} `game` comes with the version on offer.
 */
export async function loadGame(platform, api, { server, keys, version, isExact, ...order }) {
  const catalogue = await api.catalogue();
  const request = { ...order, server, keys: keys ?? catalogue.keys };
  const game = catalogue.games.find((game) => game.gameId === order.gameId);
  if (version !== undefined && version !== game?.version) {
    try {
      return { release: await loadRelease(platform, { ...request, version }) };
    } catch (error) {
      // The bookmarked match has ended or been patched. Any version can ask which.
      if (isExact || !(error instanceof ClientError && error.facts.status === 404)) throw error;
    }
  }
  if (!game) throw new ClientError("unknown-game", `the server does not offer ${order.gameId}`);
  return { release: await loadRelease(platform, { ...request, version: game.version }), game };
}
