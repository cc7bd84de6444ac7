// Where a client can be, and how the server's notices read as parts of that.

/** @import { Result } from "xworld" */
/** @import { Ending, Progress } from "./engine.js" */
/** @import { Match } from "./match.js" */
/** @import { Release } from "./release.js" */
/** @import { Room } from "./room.js" */

import { ClientError } from "./error.js";
import { parseExactly } from "./values.js";

/**
 * `waiting` is in a queue alone, and `gathering` is in a waiting room. A finished match stays
 * `playing` until the player moves on, so that its result can be shown.
 * @typedef {{ phase: "idle" } & Outcome
 *   | { phase: "loading", gameId: string, loaded: number, total: number }
 *   | { phase: "joining", release: Release }
 *   | { phase: "waiting", release: Release, mode: string, search: Search }
 *   | { phase: "gathering", release: Release, room: Room, search?: Search } & Outcome
 *   | { phase: "playing", release: Release, match: Match }} State
 */

/**
 * What brought the player here. Only the first state after it has it.
 * @typedef {object} Outcome
 * @property {ClientError} [error]
 * @property {{ seat: number, result: Result }} [finished] A result that has yet to be shown.
 */

/**
 * How a search for a match stands. Its times are on the platform's clock.
 * @typedef {object} Search
 * @property {number} found
 * @property {number} needed
 * @property {Progress["reason"]} reason
 * @property {number | null} startAtMs When those found start by themselves, if they are enough.
 * @property {number | null} aiAtMs When AIs fill the other seats, if they ever do.
 */

/**
 * @param {Progress} progress
 * @param {number} nowMs
 * @returns {Search}
 */
export function searchOf({ startInMs, aiInMs, ...progress }, nowMs) {
  const at = (/** @type {number | null} */ inMs) => (inMs === null ? null : nowMs + inMs);
  return { ...progress, startAtMs: at(startInMs), aiAtMs: at(aiInMs) };
}

/**
 * @param {Ending} ending
 * @param {number} seat
 * @returns {Outcome}
 */
export function outcomeOf(ending, seat) {
  if (typeof ending === "string") {
    return { error: new ClientError(ending, "the player is no longer in the match") };
  }
  if ("aborted" in ending) {
    return { error: ClientError.refusal({ code: "aborted", ...ending.aborted }) };
  }
  const details = parseExactly(ending.finished.details || "null");
  return { finished: { seat, result: { ...ending.finished, details } } };
}
