// The one message at the top of the lobby: an error, a result that no game showed, or news.

/** @import { Result } from "xworld" */

import { ClientError } from "../client/error.js";
import { find, write } from "./dom.js";
import { languageChanges, say, sayError } from "./language.js";

/** Other codes' reasons only say again, in English, what the translation says. */
const CODES_WITH_DETAILS = [
  "aborted",
  "bad-message",
  "crashed",
  "import",
  "no-token",
  "script",
  "unauthorized",
  "vetoed",
];

let wording = () => "";
languageChanges.listen(() => write("#notice-text", wording()));

/** @param {unknown} failure */
export function showError(failure) {
  const error = ClientError.from(failure, "other");
  // Behind a match, it would be stale by the time that it was seen.
  if (error.code === "cancelled" || document.body.dataset.phase === "playing") return;
  const isDetailed =
    CODES_WITH_DETAILS.includes(error.code) || sayError(error) === say("error.other");
  const details = isDetailed ? [error.facts.reason, error.facts.trace] : [];
  show("error", () => sayError(error), details.filter(Boolean).join("\n"));
}

/** @param {{ seat: number, result: Result }} finished */
export function showResult({ seat, result: { ranks } }) {
  const isDraw = ranks.length > 1 && ranks.every((rank) => rank === 1);
  const key = isDraw ? "drew" : ranks[seat] === 1 ? "won" : "placed";
  showNews(() => say(key, { place: ranks[seat], count: ranks.length }));
}

/** @param {() => string} text */
export function showNews(text) {
  show("news", text, "");
}

export function hideNotice() {
  find("#notice").hidden = true;
}

/**
 * @param {"error" | "news"} kind
 * @param {() => string} text Called again when the language changes.
 * @param {string} detail
 */
function show(kind, text, detail) {
  wording = text;
  find("#notice").dataset.kind = kind;
  write("#notice-text", text());
  write("#notice-detail", detail);
  find("#notice").hidden = false;
  find("#notice").scrollIntoView({ block: "nearest" });
}
