// How a search for a match stands, for a player alone or for a party.

/** @import { Search } from "../client/state.js" */

import { find, make, redraw, write } from "./dom.js";
import { say } from "./language.js";

const MOST_SEATS_DRAWN = 12;

let countdown = 0;

/**
 * @param {Search} search
 * @param {HTMLElement} container The page has one display, which moves to where it is wanted.
 */
export function showSearch(search, container) {
  const { found, needed, startAtMs, aiAtMs } = search;
  const display = find("#search");
  if (display.parentNode !== container) container.append(display);
  display.hidden = false;
  write("#search-count", say("found", search));
  const length = Math.min(needed, MOST_SEATS_DRAWN);
  redraw(find("#search-seats"), [found, needed], () =>
    Array.from({ length }, (_, index) =>
      make("i", { className: index / length < found / needed ? "taken" : "" }),
    ),
  );
  clearTimeout(countdown);
  if (startAtMs !== null && startAtMs <= (aiAtMs ?? Infinity)) countDown("startsIn", startAtMs);
  else if (aiAtMs !== null) countDown("aiJoinsIn", aiAtMs);
  else write("#search-time", "");
}

export function hideSearch() {
  clearTimeout(countdown);
  find("#search").hidden = true;
}

/**
 * @param {"startsIn" | "aiJoinsIn"} key
 * @param {number} untilMs
 */
function countDown(key, untilMs) {
  const leftMs = untilMs - performance.now();
  // Past it, a full server is what holds the match up.
  write("#search-time", leftMs > 0 ? say(key, { seconds: Math.ceil(leftMs / 1000) }) : "");
  if (leftMs > 0) countdown = setTimeout(countDown, (leftMs % 1000) + 1, key, untilMs);
}
