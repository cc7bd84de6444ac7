// The one message above the list of games: an error, or a result that no game was there to show.

/** @import { Result } from "xworld" */
/** @import { ClientError } from "../client/error.js" */

import { find, write } from "./dom.js";
import { say, sayError } from "./strings.js";

/** @param {ClientError} error */
export function showError(error) {
  const detail = [error.facts.reason, error.facts.trace].filter(Boolean).join("\n");
  show("error", sayError(error), detail);
}

/**
 * @param {number} seat
 * @param {Result} result
 */
export function showResult(seat, { ranks }) {
  const isDraw = ranks.length > 1 && ranks.every((rank) => rank === 1);
  const key = isDraw ? "drew" : ranks[seat] === 1 ? "won" : "placed";
  show("result", say(key, { place: ranks[seat], count: ranks.length }), "");
}

export function hideNotice() {
  find("#notice").hidden = true;
}

/**
 * @param {"error" | "result"} kind
 * @param {string} text
 * @param {string} detail
 */
function show(kind, text, detail) {
  find("#notice").dataset.kind = kind;
  write("#notice-text", text);
  write("#notice-detail", detail);
  find("#notice").hidden = false;
}
