// The screen between a click on a game and its match.

/** @import { Game, State } from "../client/client.js" */

import { find, write } from "./dom.js";
import { iconOf } from "./games.js";
import { say } from "./strings.js";

const MOST_SEATS_DRAWN = 12;

let countdown = 0;

/**
 * @param {Exclude<State, { phase: "idle" | "playing" }>} state
 * @param {Game | undefined} game
 */
export function showWaiting(state, game) {
  stopCountdown();
  const icon = find("#waiting img");
  if (icon.getAttribute("src") !== iconOf(game)) icon.setAttribute("src", iconOf(game));
  write("#waiting h2", "release" in state ? state.release.title : (game?.title ?? state.gameId));
  write("#waiting-status", say(state.phase));
  write("#waiting-count", "");
  write("#waiting-ai", "");
  find("#progress").hidden = state.phase !== "loading";
  find("#seats").hidden = state.phase !== "waiting";

  if (state.phase === "loading") {
    const [loaded, total] = [state.loaded, state.total].map((bytes) => Math.ceil(bytes / 1000));
    find("#progress").setAttribute("value", String(total && loaded / total));
    if (total) write("#waiting-count", say("loaded", { loaded, total }));
  } else if (state.phase === "waiting") {
    write("#waiting-count", say("found", state));
    showSeats(state.found, state.needed);
    if (state.aiAtMs !== null) countDown(state.aiAtMs);
  }
}

export function stopCountdown() {
  clearTimeout(countdown);
}

/**
 * @param {number} found
 * @param {number} needed
 */
function showSeats(found, needed) {
  const length = Math.min(needed, MOST_SEATS_DRAWN);
  const seats = Array.from({ length }, (_, index) => {
    const seat = document.createElement("i");
    seat.classList.toggle("taken", index / length < found / needed);
    return seat;
  });
  find("#seats").replaceChildren(...seats);
}

/** @param {number} untilMs */
function countDown(untilMs) {
  const leftMs = Math.max(0, untilMs - performance.now());
  write("#waiting-ai", say("aiJoinsIn", { seconds: Math.ceil(leftMs / 1000) }));
  if (leftMs > 0) countdown = setTimeout(countDown, (leftMs % 1000) + 1, untilMs);
}
