// Where a player was last known to be, kept so that a reloaded page can go back there.

/** @import { MatchInfo } from "./engine.js" */
/** @import { Storage } from "./platform.js" */

/** @typedef {Omit<MatchInfo, "players"> & { isLeaving?: boolean }} MatchBookmark */
/** @typedef {{ code: string, gameId: string, payload: string }} RoomBookmark */

export class Bookmarks {
  #storage;

  /** @param {Storage} storage */
  constructor(storage) {
    this.#storage = storage;
  }

  /** @returns {MatchBookmark | undefined} */
  get match() {
    return this.#read("match");
  }

  set match(match) {
    this.#write("match", match);
  }

  /** @returns {RoomBookmark | undefined} */
  get room() {
    return this.#read("room");
  }

  set room(room) {
    this.#write("room", room);
  }

  /**
   * Notes who has signed in. Someone else's waiting room is forgotten, since its code would let
   * this player in. The server tells them nothing of someone else's match.
   * @param {string} player
   */
  claim(player) {
    if (this.#storage.get("player") !== player) this.room = undefined;
    this.#storage.set("player", player);
  }

  /** @param {string} gameId */
  forgetGame(gameId) {
    if (this.match?.gameId === gameId) this.match = undefined;
    if (this.room?.gameId === gameId) this.room = undefined;
  }

  /** @param {string} key */
  #read(key) {
    const json = this.#storage.get(key);
    return json ? JSON.parse(json) : undefined;
  }

  /**
   * @param {string} key
   * @param {object | undefined} value
   */
  #write(key, value) {
    this.#storage.set(key, value ? JSON.stringify(value) : "");
  }
}
