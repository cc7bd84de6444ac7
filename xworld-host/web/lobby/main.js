// The lobby: shows whichever screen the client's state calls for.

/** @import { State } from "../client/client.js" */

import { claimGuest } from "../browser/guests.js";
import { browserPlatform } from "../browser/platform.js";
import { forbidOtherScripts, importScript } from "../browser/script.js";
import { Stage } from "../browser/stage.js";
import { Client } from "../client/client.js";
import { ClientError } from "../client/error.js";
import { find, write, writeFixedStrings } from "./dom.js";
import { GameList } from "./games.js";
import { hideNotice, showError, showResult } from "./notice.js";
import { say } from "./strings.js";
import { showWaiting, stopCountdown } from "./waiting.js";

class Lobby {
  #client;
  #games;
  #name = /** @type {HTMLInputElement} */ (find("#name"));
  #leaving = /** @type {HTMLDialogElement} */ (find("#leaving"));
  /** @type {Stage | undefined} */
  #stage;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    this.#games = new GameList(client);
    this.#name.value = client.name;
    this.#name.oninput = () => {
      client.name = this.#name.value.trim();
    };
    find("#cancel").onclick = () => client.leave();
    find("#leave").onclick = () => {
      if (this.#stage?.match.result) client.leave();
      else this.#leaving.showModal();
    };
    find("#stay").onclick = () => this.#leaving.close();
    find("#leave-match").onclick = () => client.leave();
    // Back on the button, the focus would turn the game's next Space into another click.
    this.#leaving.onclose = () => find("#stage").focus();
    client.states.listen((state) => this.#show(state));
  }

  async open() {
    await this.#games.refresh();
    this.#client.resume();
    if (this.#client.state.phase === "idle") this.#show(this.#client.state);
  }

  /** @param {State} state */
  #show(state) {
    const { isReconnecting, player } = this.#client;
    find("#reconnecting").hidden = !isReconnecting;
    if (state.phase === "playing" && state.match === this.#stage?.match) return;

    this.#stage?.close();
    this.#stage = undefined;
    this.#leaving.close();
    stopCountdown();
    hideNotice();
    if (document.body.dataset.phase !== state.phase) scrollTo(0, 0);
    document.body.dataset.phase = state.phase;
    this.#name.placeholder = (!this.#client.name && player?.name) || say("guest");

    if (state.phase === "idle") {
      if (state.error) showError(state.error);
      if (state.missed) showResult(state.missed.seat, state.missed.result);
      this.#games.refresh();
    } else if (state.phase === "playing") {
      this.#showMatch(state);
    } else {
      showWaiting(state, this.#games.get("release" in state ? state.release.gameId : state.gameId));
    }
  }

  /** @param {Extract<State, { phase: "playing" }>} state */
  #showMatch({ release, match }) {
    const client = this.#client;
    write("#match-title", release.title);
    write("#match-version", say("version", release));
    Object.assign(find("#match").dataset, { match: match.matchId, seat: match.seat });
    this.#stage = new Stage(find("#stage"), release, match, {
      exit: (error) => client.leave(error),
      playAgain: () => client.play(release.gameId),
      showResult(result) {
        client.leave();
        showResult(match.seat, result);
      },
    });
    find("#stage").focus();
  }
}

forbidOtherScripts();
writeFixedStrings();
find("#dismiss").onclick = hideNotice;
try {
  if (!isSecureContext) throw new ClientError("tls", "WebCrypto needs a secure context");
  const server = new URL(".", location.href).href;
  const platform = browserPlatform(await claimGuest(server));
  await new Lobby(new Client(platform, { server, prepare: importScript })).open();
} catch (error) {
  document.body.dataset.phase = "unusable";
  showError(ClientError.from(error, "other"));
}
