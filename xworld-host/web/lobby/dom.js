// Finding the page's elements and filling them in. Only text goes in, never markup.

/** @import { Key } from "./strings.js" */

import { say } from "./strings.js";

/**
 * @param {string} selector
 * @param {ParentNode} [parent]
 */
export function find(selector, parent = document) {
  const element = parent.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Hides the element when there is no text.
 * @param {string} selector
 * @param {string} text
 * @param {ParentNode} [parent]
 */
export function write(selector, text, parent = document) {
  const element = find(selector, parent);
  // A screen reader announces a live region again on any write.
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
}

/** Gives each element with a `data-say` the string that it names. */
export function writeFixedStrings() {
  for (const element of document.querySelectorAll("[data-say]")) {
    element.textContent = say(/** @type {Key} */ (element.getAttribute("data-say")));
  }
}
