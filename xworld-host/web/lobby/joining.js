// The ways into a friend's waiting room: a code that is typed or pasted, and an invitation link.

/** @import { Client } from "../client/client.js" */
/** @import { GameList } from "./games.js" */
/** @import { NameField } from "./name.js" */

import { codeIn, dropParameter } from "./address.js";
import { find, write } from "./dom.js";
import { showIcon } from "./games.js";
import { say } from "./language.js";
import { hideNotice, showError } from "./notice.js";

/** @param {Client} client */
export function takeCodes(client) {
  const field = /** @type {HTMLInputElement} */ (find("#code"));
  find("#join").onsubmit = async (event) => {
    event.preventDefault();
    hideNotice();
    try {
      await client.joinRoom(codeIn(field.value));
      field.value = "";
    } catch (error) {
      showError(error);
      field.select();
    }
  };
}

/**
 * Enters the room, after asking a newcomer's name. It rejects if the room cannot be entered.
 * @param {string} code
 * @param {Client} client
 * @param {GameList} games
 * @param {NameField} name
 */
export async function followInvitation(code, client, games, name) {
  try {
    if (name.isWanted) {
      const { gameId } = await client.api.findRoom(code);
      const title = games.get(gameId)?.title ?? gameId;
      showIcon(find("#invitation img"), games.get(gameId));
      write("#invitation h2", say("invited", { title }));
      const typed = await askName();
      if (typed === undefined) return;
      name.set(typed);
    }
    await client.joinRoom(code);
  } finally {
    // Otherwise a reload would lead back into a room that the player has since left.
    dropParameter("room");
  }
}

/** @returns {Promise<string | undefined>} */
function askName() {
  const dialog = /** @type {HTMLDialogElement} */ (find("#invitation"));
  const field = /** @type {HTMLInputElement} */ (find("input", dialog));
  dialog.showModal();
  return new Promise((resolve) => {
    find("form", dialog).onsubmit = (event) => {
      event.preventDefault();
      resolve(field.value);
      dialog.close();
    };
    find("#invitation-cancel").onclick = () => dialog.close();
    dialog.onclose = () => resolve(undefined);
  });
}
