// Which language the page is in, and saying things in it.

import { Emitter } from "../client/emitter.js";
import { dropParameter, parameter } from "./address.js";
import { en } from "./strings/en.js";
import { zh } from "./strings/zh.js";

const STORAGE_KEY = "xworld:language";
const TABLES = { en, "zh-Hans": zh };

/** @typedef {keyof typeof en} Key */
/** @typedef {keyof typeof TABLES} Language */

/** @type {Language} The address's, else the one last chosen here, else the browser's. */
export let language =
  [parameter("lang"), remembered(), ...navigator.languages].map(nearest).find(Boolean) ?? "en";

/** @type {Emitter<Language>} */
export const languageChanges = new Emitter();

/** @param {string} tag The player's own choice, which is remembered. */
export function chooseLanguage(tag) {
  language = nearest(tag) ?? language;
  dropParameter("lang");
  languageChanges.emit(language);
  localStorage.setItem(STORAGE_KEY, language);
}

/**
 * @param {Key} key
 * @param {Record<string, unknown>} [facts]
 */
export function say(key, facts = {}) {
  return phrase(key, facts).join("");
}

/**
 * A string in parts, so that a fact can be an element.
 * @template T
 * @param {Key} key
 * @param {Record<string, T>} facts
 */
export function phrase(key, facts) {
  const parts = TABLES[language][key].split(/\{(\w+)\}/);
  return parts.map((part, index) => (index % 2 ? facts[part] : part));
}

/** @param {{ code: string, facts?: Record<string, unknown> }} error */
export function sayError({ code, facts }) {
  const key = `error.${code}`;
  return say(key in en ? /** @type {Key} */ (key) : "error.other", facts);
}

/** @param {string | null} tag */
function nearest(tag) {
  const primary = tag?.toLowerCase().split(/[-_]/)[0];
  const known = /** @type {Language[]} */ (Object.keys(TABLES));
  return known.find((language) => language.split("-")[0] === primary);
}

/** A browser that forbids storage must still get far enough to be told so. */
function remembered() {
  try {
    return localStorage.getItem(STORAGE_KEY);
  } catch {
    return null;
  }
}
