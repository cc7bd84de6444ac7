// The cards of the games on offer.

/** @import { Client, Game } from "../client/client.js" */

import { equal } from "../client/values.js";
import { find, write } from "./dom.js";
import { say } from "./strings.js";

const REFRESH_MS = 5000;

export class GameList {
  #client;
  /** @type {Game[] | undefined} */
  #games;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    const refreshIfSeen = () => {
      if (!document.hidden && client.state.phase === "idle") this.refresh();
    };
    setInterval(refreshIfSeen, REFRESH_MS);
    document.addEventListener("visibilitychange", refreshIfSeen);
  }

  /** @param {string} gameId */
  get(gameId) {
    return this.#games?.find((game) => game.gameId === gameId);
  }

  async refresh() {
    const games = await this.#client.catalogue().then(
      (catalogue) => catalogue.games,
      () => undefined,
    );
    write("#games-status", !games ? say("error.unreachable") : games.length ? "" : say("noGames"));
    // New cards would take the keyboard's focus away.
    if (!games || equal(games, this.#games)) return;
    this.#games = games;
    find("#games").replaceChildren(...games.map((game) => this.#card(game)));
  }

  /** @param {Game} game */
  #card(game) {
    const template = /** @type {HTMLTemplateElement} */ (find("#card"));
    const card = find("li", document.importNode(template.content, true));
    const { gameId, title, playerCount: count } = game;
    card.dataset.game = gameId;
    find("img", card).setAttribute("src", iconOf(game));
    write("h2", title, card);
    write(".description", game.description, card);
    write(".players", say(count === 1 ? "onePlayer" : "players", { count }), card);
    write(".pace", say(game.tickRateHz ? "realTime" : "turnBased"), card);
    write(".version", say("version", game), card);
    write("button", say("play"), card);
    find("button", card).ariaLabel = say("playGame", { title });
    find("button", card).onclick = () => this.#client.play(gameId);
    return card;
  }
}

/**
 * An icon is shown before anything is verified, which is safe: an `<img>` runs no script.
 * @param {Game | undefined} game
 */
export function iconOf(game) {
  if (!game?.icon) return "web/icon.svg";
  const parts = ["games", game.gameId, game.version, ...game.icon.split("/")];
  return parts.map(encodeURIComponent).join("/");
}
