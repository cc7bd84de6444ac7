// A waiting room's seats, by team, each with what the player can do to it.

/** @import { Member } from "../client/lobby.js" */
/** @import { Room } from "../client/room.js" */
/** @import { Key } from "./language.js" */

import { find, make, nameOf, redraw } from "./dom.js";
import { say } from "./language.js";

export class Seats {
  #act;
  /** @type {number | undefined} The member for whom the owner is choosing a seat. */
  #moving;

  /** @param {(action: Promise<void>) => void} act */
  constructor(act) {
    this.#act = act;
  }

  /** @param {Room} room */
  show(room) {
    const { code, seats, teams, teamSize, owner, phase, isRematch, game } = room;
    const canMove = room.isOwner && phase === "waiting";
    if (!canMove || !room.members.some(({ id }) => id === this.#moving)) this.#moving = undefined;
    const facts = [code, seats, teams, owner, phase, isRematch, game.hasAi, this.#moving];
    redraw(find("#room-seats"), facts, () => {
      const rows = seats.map((_, seat) => this.#row(room, seat));
      // A party queues as one team, wherever its members sit.
      if (phase === "queued")
        return [
          group(
            say("party"),
            rows.filter((_, seat) => seats[seat]),
          ),
        ];
      return Array.from({ length: teams || 1 }, (_, team) => {
        const title = teams ? say("team", { number: team + 1 }) : say("seats");
        return group(title, rows.slice(team * teamSize, (team + 1) * teamSize));
      });
    });
  }

  /**
   * @param {Room} room
   * @param {number} seat
   */
  #row(room, seat) {
    const member = room.seats[seat];
    const who = member ? describe(room, member) : [say("freeSeat")];
    const buttons = room.phase === "waiting" ? this.#buttons(room, seat) : [];
    const row = make(
      "li",
      { className: member ? "" : "free" },
      make("div", { className: "who" }, ...who),
      make("div", { className: "buttons" }, ...buttons),
    );
    row.classList.toggle("moving", !!member && member.id === this.#moving);
    return row;
  }

  /**
   * @param {Room} room
   * @param {number} seat
   */
  #buttons(room, seat) {
    const [member, moving] = [room.seats[seat], this.#moving];
    /** @type {(role: string, key: Key, onclick: () => void, label?: Key) => HTMLElement} */
    const button = (role, key, onclick, label) => {
      const ariaLabel = label && member ? say(label, { name: member.name }) : null;
      return make("button", { name: `${role} ${seat}`, ariaLabel, onclick }, say(key));
    };
    const choose = (/** @type {number | undefined} */ id) => {
      this.#moving = id;
      this.show(room);
    };

    if (moving !== undefined) {
      if (member?.id === moving) return [button("move", "cancel", () => choose(undefined))];
      const place = () => {
        choose(undefined);
        this.#act(room.move(seat, moving));
      };
      return [button("move", member ? "swap" : "moveHere", place, "swapWith")];
    }
    if (!member) {
      const hasAi = room.isOwner && room.game.hasAi;
      return [
        button("move", "sitHere", () => this.#act(room.move(seat))),
        hasAi && button("fill", "addAi", () => this.#act(room.addAi(seat))),
      ];
    }
    if (!room.isOwner) return [];
    const kick = () => this.#act(room.kick(member.id));
    return [
      button("move", "move", () => choose(member.id), "moveMember"),
      member.id !== room.you && button("fill", "remove", kick, "removeMember"),
    ];
  }
}

/**
 * @param {string} title
 * @param {HTMLElement[]} rows
 */
function group(title, rows) {
  return make("section", { ariaLabel: title }, make("h2", {}, title), make("ul", {}, ...rows));
}

/**
 * @param {Room} room
 * @param {Member} member
 */
function describe(room, { id, name, status, ready }) {
  const isHere = status === "present" || status === "ai";
  const state = isHere ? (ready ? "ready" : "unready") : status;
  // The owner agrees by starting, unless the room starts by itself.
  const hasState = !isHere || id !== room.owner || room.isRematch;
  const tags = [
    id === room.you && make("span", {}, say("you")),
    id === room.owner && make("span", { className: "owner" }, say("owner")),
    hasState && make("span", { className: state }, say(`status.${state}`)),
  ];
  return [nameOf(name), make("p", { className: "tags" }, ...tags)];
}
