// What a player has asked for and has yet to get. It outlives a connection, since the server's
// answer can be to load another version and ask again.

/** @import { ClientError } from "./error.js" */
/** @import { Outcome } from "./state.js" */

/**
 * `return` is a `join` of the player's own waiting room, where `outcome` is then shown.
 * @typedef {{ gameId: string, payload: string } & ({ kind: "queue" | "create", mode: string }
 *   | { kind: "join", code: string }
 *   | { kind: "return", code: string, outcome: Outcome }
 *   | { kind: "rematch", matchId: string })} Aim
 */

/** @typedef {Aim & { resolve?: () => void, reject?: (error: ClientError) => void }} Wish */

/**
 * The request to the lobby that gets the player into a waiting room.
 * @param {Wish} wish
 * @param {number} version
 */
export function requestFor(wish, version) {
  const { gameId: game, payload } = wish;
  if ("code" in wish) return { join: { code: wish.code, game, version, payload } };
  if ("matchId" in wish) return { rematch: { matchId: wish.matchId, version, payload } };
  return { create: { game, version, mode: wish.mode, payload } };
}
