// Finding the page's elements and filling them in. Only text goes in, never markup.

/** @import { Key } from "./language.js" */

import { equal } from "../client/values.js";
import { language, say } from "./language.js";

/** @typedef {Node | string | false | null | undefined} Child Only nodes and strings are shown. */

/** @type {WeakMap<Element, unknown>} */
const drawn = new WeakMap();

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

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  element.append(...shown(children));
  return Object.assign(element, properties);
}

/**
 * A player's name, whose direction cannot rearrange the text around it.
 * @param {string} name
 */
export function nameOf(name) {
  return make("bdi", {}, name);
}

/**
 * @param {{ id: string, title: string }[]} choices
 * @param {{ name?: string, value?: string, ariaLabel?: string, hidden?: boolean }} properties
 * @returns {HTMLSelectElement}
 */
export function menu(choices, properties) {
  const options = choices.map(({ id, title }) => make("option", { value: id }, title));
  return make("select", properties, ...options);
}

/**
 * Replaces an element's children, unless they were drawn from equal facts in this language: new
 * ones would close a menu or lose a click. The focus stays on the control that has its `name`.
 * @param {Element} element
 * @param {unknown} facts
 * @param {() => Child[]} draw
 */
export function redraw(element, facts, draw) {
  if (equal(drawn.get(element), [language, facts])) return;
  drawn.set(element, [language, facts]);
  const focused = element.querySelector(":focus")?.getAttribute("name");
  element.replaceChildren(...shown(draw()));
  const heir = focused && element.querySelector(`[name="${CSS.escape(focused)}"]`);
  if (heir instanceof HTMLElement) heir.focus();
}

/** Gives each `data-say` its text, and each `data-label` its label and placeholder. */
export function writeFixedStrings() {
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-say]")) {
    element.textContent = say(/** @type {Key} */ (element.getAttribute("data-say")));
  }
  for (const element of document.querySelectorAll("[data-label]")) {
    element.ariaLabel = say(/** @type {Key} */ (element.getAttribute("data-label")));
    if (element instanceof HTMLInputElement) element.placeholder = element.ariaLabel;
  }
}

/** @param {Child[]} children */
function shown(children) {
  return children.flatMap((child) => (child ? [child] : []));
}
