// A waiting room as it stood at one moment, and what its members can do.

/** @import { Choice, Game, WaitingRoom } from "./lobby.js" */

/**
 * An action resolves once the client's state shows its effect, or rejects with a `ClientError`.
 * While the connection is down it waits.
 */
export class Room {
  #ask;

  /**
   * @param {WaitingRoom} view
   * @param {Game} game At the room's version.
   * @param {(request: string | object) => Promise<void>} ask
   */
  constructor(view, game, ask) {
    this.#ask = ask;
    this.game = game;
    this.code = view.code;
    this.mode = view.mode;
    this.options = view.options;
    this.minPlayers = view.minPlayers;
    this.teams = view.teams;
    this.seats = view.seats;
    this.owner = view.owner;
    this.you = view.you;
    this.phase = view.phase;
    this.isRematch = view.isRematch;
  }

  get members() {
    return this.seats.filter((member) => member !== null);
  }

  get isOwner() {
    return this.owner === this.you;
  }

  get isReady() {
    return this.members.some((member) => member.id === this.you && member.ready);
  }

  /** Every seat, if the mode has no teams. */
  get teamSize() {
    return this.seats.length / Math.max(this.teams, 1);
  }

  /** The code with which the server would now refuse the owner's `start`, if any. */
  get startObstacle() {
    const teams = this.seats.flatMap((member, seat) => (member ? [this.teamOf(seat)] : []));
    const isShort = teams.length < this.minPlayers || new Set(teams).size < this.teams;
    return this.#obstacle(isShort ? "too-few-players" : undefined);
  }

  /** The same, for `queue`. */
  get queueObstacle() {
    const party = this.members.filter((member) => member.status !== "ai");
    return this.#obstacle(party.length > this.teamSize ? "party-too-large" : undefined);
  }

  /** @param {number} seat */
  teamOf(seat) {
    return this.teams ? Math.floor(seat / this.teamSize) : null;
  }

  /** @param {boolean} ready */
  setReady(ready) {
    return this.#ask({ ready });
  }

  /**
   * Takes a free seat, and with it a team. The owner can move anyone, and swap two.
   * @param {number} seat
   */
  move(seat, member = this.you) {
    return this.#ask({ move: { member, seat } });
  }

  /** Takes the room out of the queue. */
  cancel() {
    return this.#ask("cancel");
  }

  /**
   * This and the rest are for the owner.
   * @param {string} mode
   */
  setMode(mode) {
    return this.#ask({ setMode: mode });
  }

  /**
   * @param {string} id
   * @param {Choice} value
   */
  setOption(id, value) {
    const choices = this.game.options.find((option) => option.id === id)?.choices ?? [];
    // One past the last is refused as `unknown-option`.
    const choice = choices.includes(value) ? choices.indexOf(value) : choices.length;
    return this.#ask({ setOption: { id, choice } });
  }

  /** @param {number} seat */
  addAi(seat) {
    return this.#ask({ addAi: { seat } });
  }

  /**
   * Removes an AI, or a player, who cannot come back.
   * @param {number} member
   */
  kick(member) {
    return this.#ask({ kick: { member } });
  }

  /** Starts a match of those in the room. */
  start() {
    return this.#ask("start").catch((error) => {
      // The match came before the answer.
      if (error.code !== "in-match") throw error;
    });
  }

  /** Looks for opponents, with the room's people as a party on one team. Its AIs go. */
  queue() {
    return this.#ask("queue");
  }

  /** @param {"too-few-players" | "party-too-large" | undefined} ofNumbers */
  #obstacle(ofNumbers) {
    if (this.phase !== "waiting") return "started";
    const isReady = this.members.every(
      ({ id, status, ready }) =>
        (status === "present" || status === "ai") && (ready || id === this.owner),
    );
    return ofNumbers ?? (isReady ? undefined : "not-ready");
  }
}
