// The cards of the games on offer.

/** @import { Client } from "../client/client.js" */
/** @import { Game, Mode } from "../client/lobby.js" */

import { find, make, menu, redraw, write } from "./dom.js";
import { languageChanges, say } from "./language.js";
import { showLeaderboard } from "./leaderboard.js";
import { showError } from "./notice.js";

const REFRESH_MS = 5000;

export class GameList {
  /** @type {Game[]} */
  all = [];
  /** Whether the server takes no guests, and the player has no token. */
  isLockedOut = false;

  #client;
  #hasToken;
  #isReachable = true;
  /** @type {Map<string, string>} The mode that is chosen on each card. */
  #modes = new Map();

  /**
   * @param {Client} client
   * @param {boolean} hasToken
   */
  constructor(client, hasToken) {
    this.#client = client;
    this.#hasToken = hasToken;
    const refreshIfSeen = () => {
      if (!document.hidden && client.state.phase === "idle") this.refresh();
    };
    setInterval(refreshIfSeen, REFRESH_MS);
    document.addEventListener("visibilitychange", refreshIfSeen);
    languageChanges.listen(() => this.#draw());
  }

  /** @param {string} gameId */
  get(gameId) {
    return this.all.find((game) => game.gameId === gameId);
  }

  async refresh() {
    const catalogue = await this.#client.api.catalogue().catch(() => undefined);
    this.#isReachable = catalogue !== undefined;
    if (catalogue) {
      this.all = catalogue.games;
      this.isLockedOut = !catalogue.guests && !this.#hasToken;
    }
    this.#draw();
  }

  #draw() {
    const status = !this.#isReachable ? say("retrying") : this.all.length ? "" : say("noGames");
    write("#games-status", status);
    find("#no-guests").hidden = !this.isLockedOut;
    find("#naming").hidden = this.isLockedOut;
    find("#two-tabs").hidden = this.isLockedOut || this.#hasToken;
    find("#offer").toggleAttribute("disabled", this.isLockedOut);
    redraw(find("#games"), this.all, () => this.all.map((game) => this.#card(game)));
  }

  /** @param {Game} game */
  #card(game) {
    const [client, { gameId, title, modes }] = [this.#client, game];
    const template = /** @type {HTMLTemplateElement} */ (find("#card"));
    const card = find("li", document.importNode(template.content, true));
    const chosen = () => modes.find(({ id }) => id === this.#modes.get(gameId)) ?? modes[0];
    card.dataset.game = gameId;
    showIcon(find("img", card), game);
    write("h2", title, card);
    write(".description", game.description, card);
    write(".pace", say(game.tickRateHz ? "realTime" : "turnBased"), card);
    write(".version", say("version", game), card);
    write(".play", say("play"), card);
    find(".play", card).ariaLabel = say("playGame", { title });
    find(".play", card).onclick = () => client.play(gameId, { mode: chosen().id });
    find(".friends", card).onclick = () =>
      client.createRoom(gameId, { mode: chosen().id }).catch(showError);
    find(".board", card).onclick = () => showLeaderboard(client.api, game, chosen().id);
    write(".board", modes.some((mode) => mode.rated) ? say("leaderboard") : "", card);

    const showMode = () => {
      write(".players", sayPlayers(chosen()), card);
      write(".friends", chosen().playerCount > 1 ? say("playWithFriends") : "", card);
    };
    showMode();
    if (modes.length > 1) {
      const select = menu(modes, { name: gameId, value: chosen().id });
      select.onchange = () => {
        this.#modes.set(gameId, select.value);
        showMode();
      };
      find(".actions", card).prepend(make("label", {}, make("span", {}, say("mode")), select));
    }
    return card;
  }
}

/**
 * An icon is shown before anything is verified, which is safe: an `<img>` runs no script.
 * @param {HTMLElement} image
 * @param {Game | undefined} game
 */
export function showIcon(image, game) {
  if (image.getAttribute("src") !== iconOf(game)) image.setAttribute("src", iconOf(game));
}

/** @param {Game | undefined} game */
function iconOf(game) {
  if (!game?.icon) return "web/icon.svg";
  const parts = ["games", game.gameId, game.version, ...game.icon.split("/")];
  return parts.map(encodeURIComponent).join("/");
}

/** @param {Mode} mode */
function sayPlayers({ minPlayers: fewest, playerCount: most }) {
  if (fewest < most) return say("playerRange", { fewest, most });
  return say(most === 1 ? "onePlayer" : "players", { count: most });
}
