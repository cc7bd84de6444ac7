// The field for the player's name.

/** @import { Client } from "../client/client.js" */

import { find } from "./dom.js";
import { say } from "./language.js";

export class NameField {
  #client;
  #field = /** @type {HTMLInputElement} */ (find("#name"));

  /**
   * @param {Client} client
   * @param {string | undefined} token
   */
  constructor(client, token) {
    const given = nameIn(token);
    this.#client = client;
    this.#field.value = given ?? client.name;
    this.#field.readOnly = given !== undefined;
    this.#field.oninput = () => {
      client.name = this.#field.value.trim();
    };
  }

  /** Whether the player could have a name, and has none. */
  get isWanted() {
    return !this.#field.readOnly && this.#client.name === "";
  }

  /** @param {string} name */
  set(name) {
    this.#field.value = this.#client.name = name.trim();
  }

  /** Shows the name that the server has made up, if it has had to. */
  refresh() {
    this.#field.placeholder = (this.isWanted && this.#client.player?.name) || say("guest");
  }
}

/**
 * A JWT's `name`, which the server prefers to any that is typed. It is read only to be shown.
 * @param {string | undefined} token
 * @returns {string | undefined}
 */
function nameIn(token = "") {
  try {
    const binary = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(binary, (character) => character.charCodeAt(0));
    const { name } = JSON.parse(new TextDecoder().decode(bytes));
    return typeof name === "string" ? name : undefined;
  } catch {
    return undefined;
  }
}
