// Filling the playground's pages in. Only text goes in, never markup.

import { stringify } from "../web/client/values.js";

const LINE_WIDTH = 44;
/** Laying out more would slow the seats down. */
const MOST_ITEMS = 200;

/**
 * @param {string} selector
 * @param {ParentNode} [parent]
 * @returns {any}
 */
export function find(selector, parent = document) {
  return parent.querySelector(selector);
}

/**
 * Leaves equal text alone, so that it can be selected.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * The same, and hides the element when there is no text.
 * @param {string} selector
 * @param {string} text
 */
export function announce(selector, text) {
  write(find(selector), text);
  find(selector).hidden = text === "";
}

/**
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return Object.assign(element, properties);
}

/**
 * A value as a person reads it: what fits a line stays on one.
 * @param {unknown} value
 * @returns {string}
 */
export function outline(value, indent = "") {
  if (typeof value !== "object" || value === null) return stringify(value);
  const [isList, entries, inner] = [Array.isArray(value), Object.entries(value), `${indent}  `];
  const parts = entries
    .slice(0, MOST_ITEMS)
    .map(([key, item]) => (isList ? "" : `${key}: `) + outline(item, inner));
  if (entries.length > MOST_ITEMS) parts.push(`and ${entries.length - MOST_ITEMS} more`);
  const [[open, close], line] = [isList ? "[]" : "{}", parts.join(", ")];
  const isPlainList = isList && entries.every(([, item]) => typeof item !== "object");
  if (isPlainList || indent.length + line.length <= LINE_WIDTH) return open + line + close;
  return `${open}\n${inner}${parts.join(`\n${inner}`)}\n${indent}${close}`;
}
