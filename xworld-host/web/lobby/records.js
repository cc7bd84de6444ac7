// The dialog that shows a leaderboard or a history, a page at a time.

/** @import { Child } from "./dom.js" */

import { ClientError } from "../client/error.js";
import { find, make, menu, write } from "./dom.js";
import { say, sayError } from "./language.js";

/**
 * @typedef {object} Records
 * @property {string} title
 * @property {{ label: string, choices: { id: string, title: string }[], chosen: string }} filter
 * @property {(chosen: string, after: string | undefined) => Promise<Page>} read
 */

/** @typedef {{ content: Child[], next: string | null }} Page */

/** Counts reads, so that a slow answer cannot replace a later one. */
let reads = 0;

/** @param {Records} records */
export function showRecords(records) {
  const { label, choices, chosen } = records.filter;
  const select = menu(choices, { ariaLabel: label, value: chosen, hidden: choices.length < 2 });
  select.onchange = () => turnTo(records, select.value, []);
  write("#records h2", records.title);
  find("#records-filter").replaceChildren(select);
  find("#records-page").replaceChildren(remark(say("fetching")));
  find("#records nav").hidden = true;
  find("#records-close").onclick = hideRecords;
  dialog().showModal();
  turnTo(records, select.value, []);
}

export function hideRecords() {
  dialog().close();
}

/** @param {string} text */
export function remark(text) {
  return make("p", { className: "remark" }, text);
}

function dialog() {
  return /** @type {HTMLDialogElement} */ (find("#records"));
}

/**
 * @param {Records} records
 * @param {string} chosen
 * @param {string[]} trail The `next` of each page before this one.
 */
async function turnTo(records, chosen, trail) {
  const [read, body] = [++reads, find("#records-page")];
  body.ariaBusy = "true";
  const { content, next } = await records.read(chosen, trail.at(-1)).catch((error) => {
    const onclick = () => turnTo(records, chosen, trail);
    const retry = make("button", { onclick }, say("retry"));
    return { content: [remark(sayError(ClientError.from(error, "other"))), retry], next: null };
  });
  if (read !== reads) return;
  body.ariaBusy = "false";
  body.replaceChildren(make("div", {}, ...content));
  body.scrollTo(0, 0);
  find("#records nav").hidden = !next && trail.length === 0;
  write("#records-number", say("page", { number: trail.length + 1 }));
  Object.assign(find("#records-previous"), {
    disabled: trail.length === 0,
    onclick: () => turnTo(records, chosen, trail.slice(0, -1)),
  });
  Object.assign(find("#records-next"), {
    disabled: !next,
    onclick: () => next && turnTo(records, chosen, [...trail, next]),
  });
}
