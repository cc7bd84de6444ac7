// The waiting room's screen: its invitation, its settings and what the player can do next.

/** @import { Client } from "../client/client.js" */
/** @import { Choice } from "../client/lobby.js" */
/** @import { Room } from "../client/room.js" */
/** @import { Search } from "../client/state.js" */
/** @import { Key } from "./language.js" */

import { invitationLink } from "./address.js";
import { find, make, menu, nameOf, redraw, write } from "./dom.js";
import { showIcon } from "./games.js";
import { phrase, say } from "./language.js";
import { showLeaderboard } from "./leaderboard.js";
import { hideNotice, showError, showNews } from "./notice.js";
import { showSearch } from "./search.js";
import { Seats } from "./seats.js";

const COPIED_MS = 2000;

export class RoomScreen {
  #client;
  #link = /** @type {HTMLInputElement} */ (find("#room-link"));
  #seats = new Seats((action) => this.#act(action));
  /** @type {Room | undefined} As it was last shown. */
  #room;
  #copiedTimer = 0;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    this.#link.onfocus = () => this.#link.select();
    find("#copy").onclick = () => this.#copy();
    find("#leave-room").onclick = () => client.leave();
  }

  /** @param {{ room: Room, search?: Search }} state */
  show({ room, search }) {
    const { game } = room;
    if (this.#room?.code === room.code && this.#room.game.version !== game.version) {
      showNews(() => say("updated", game));
    }
    this.#room = room;
    showIcon(find("#room img"), game);
    write("#room h1", game.title);
    write("#room-version", say("version", game));
    write("#room-code", room.code);
    write("#room-board", game.modes.some((mode) => mode.rated) ? say("leaderboard") : "");
    find("#room-board").onclick = () => showLeaderboard(this.#client.api, game, room.mode);
    const link = invitationLink(room.code);
    if (this.#link.value !== link) this.#link.value = link;
    this.#showSettings(room);
    this.#seats.show(room);
    this.#showStatus(room, search);
    this.#showActions(room);
    if (search) showSearch(search, find("#room-search"));
  }

  /** @param {Promise<void>} action */
  async #act(action) {
    hideNotice();
    try {
      await action;
    } catch (error) {
      if (this.#client.state.phase !== "gathering" || !this.#room) return;
      showError(error);
      // A menu is still showing the choice that was refused.
      this.#showSettings(this.#room);
    }
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(this.#link.value);
    } catch {
      // Some apps' built-in browsers give no clipboard.
      this.#link.focus();
      return showNews(() => say("copyByHand"));
    }
    write("#copy", say("copied"));
    clearTimeout(this.#copiedTimer);
    this.#copiedTimer = setTimeout(() => write("#copy", say("copyLink")), COPIED_MS);
  }

  /** @param {Room} room */
  #showSettings(room) {
    const { modes, options } = room.game;
    const settings = options.map(({ id, title, choices }) => ({
      title,
      choices: choices.map((choice, index) => ({ id: String(index), title: sayChoice(choice) })),
      value: String(choices.indexOf(room.options[id])),
      set: (/** @type {string} */ index) => room.setOption(id, choices[Number(index)]),
    }));
    if (modes.length > 1) {
      const set = (/** @type {string} */ mode) => room.setMode(mode);
      settings.unshift({ title: say("mode"), choices: modes, value: room.mode, set });
    }
    const panel = find("#room-settings");
    panel.hidden = settings.length === 0;
    redraw(panel, room.game, () =>
      settings.map(({ title, choices }) =>
        make("label", {}, make("span", {}, title), menu(choices, {})),
      ),
    );
    for (const [index, select] of panel.querySelectorAll("select").entries()) {
      select.value = settings[index].value;
      select.disabled = !room.isOwner || room.phase !== "waiting";
      select.onchange = () => this.#act(settings[index].set(select.value));
    }
  }

  /**
   * @param {Room} room
   * @param {Search | undefined} search
   */
  #showStatus(room, search) {
    const name = room.members.find((member) => member.id === room.owner)?.name ?? "";
    const key = statusOf(room, search);
    redraw(find("#room-status"), [key, name], () => phrase(key, { name: nameOf(name) }));
  }

  /** @param {Room} room */
  #showActions(room) {
    /** @type {{ key: Key, run: () => Promise<void>, obstacle?: string }[]} */
    const actions = [];
    if (room.phase === "queued") actions.push({ key: "stopLooking", run: () => room.cancel() });
    else if (!room.isOwner || room.isRematch) {
      const { isReady } = room;
      actions.push({ key: isReady ? "unready" : "ready", run: () => room.setReady(!isReady) });
    } else {
      actions.push({ key: "start", run: () => room.start(), obstacle: room.startObstacle });
      if (room.members.filter(({ status }) => status !== "ai").length < room.seats.length) {
        actions.push({
          key: "findOpponents",
          run: () => room.queue(),
          obstacle: room.queueObstacle,
        });
      }
    }
    const facts = [room.code, actions.map(({ key, obstacle }) => [key, obstacle])];
    redraw(find("#room-actions"), facts, () =>
      actions.map(({ key, run, obstacle }, index) =>
        make(
          "button",
          {
            name: `action ${index}`,
            className: key === "start" || key === "ready" ? "primary" : "",
            disabled: obstacle !== undefined,
            onclick: () => this.#act(run()),
          },
          say(key),
        ),
      ),
    );
    const isTooLarge = actions[1]?.obstacle === "party-too-large";
    write("#room-hint", isTooLarge ? say("error.party-too-large") : "");
  }
}

/**
 * @param {Room} room
 * @param {Search | undefined} search
 * @returns {Key}
 */
function statusOf(room, search) {
  if (room.phase === "queued") return `search.${search?.reason ?? "players"}`;
  if (room.isRematch) return "room.rematch";
  const obstacle = room.startObstacle;
  if (obstacle && obstacle !== "party-too-large") return `room.${obstacle}`;
  return room.isOwner ? "room.canStart" : "room.ownerStarts";
}

/** @param {Choice} choice */
function sayChoice(choice) {
  return typeof choice === "boolean" ? say(choice ? "on" : "off") : String(choice);
}
