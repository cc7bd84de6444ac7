// The match's screen: a stage for the game's presentation, and a way out.

/** @import { Client } from "../client/client.js" */
/** @import { Match } from "../client/match.js" */
/** @import { Release } from "../client/release.js" */

import { Stage } from "../browser/stage.js";
import { find, write } from "./dom.js";
import { language, say } from "./language.js";
import { showError } from "./notice.js";

export class MatchScreen {
  #client;
  #leaving = /** @type {HTMLDialogElement} */ (find("#leaving"));
  /** @type {Stage | undefined} */
  #stage;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    find("#leave").onclick = () => {
      if (this.#stage?.match.result) client.leave();
      else this.#leaving.showModal();
    };
    find("#stay").onclick = () => this.#leaving.close();
    find("#leave-match").onclick = () => client.leave();
    // Back on the button, the focus would turn the game's next Space into another click.
    this.#leaving.onclose = () => find("#stage").focus();
  }

  /** @param {{ release: Release, match: Match }} state */
  show({ release, match }) {
    const client = this.#client;
    write("#match-title", release.title);
    write("#match-version", say("version", release));
    Object.assign(find("#match").dataset, { match: match.matchId, seat: match.seat });
    this.#stage = new Stage(find("#stage"), release, match, {
      language,
      hasRoom: () => client.hasRoom,
      exit(error) {
        // `onExit` can fail on the way back to the waiting room, which is no reason to leave that.
        if (client.hasRoom && client.state.phase !== "playing") showError(error);
        else client.leave({ error });
      },
      playAgain: () =>
        client.hasRoom ? client.leave() : client.play(release.gameId, { mode: match.mode }),
      rematch: () => client.rematch().catch(console.error),
      showResult: (result) => client.leave({ finished: { seat: match.seat, result } }),
    });
    find("#stage").focus();
  }

  close() {
    this.#stage?.close();
    this.#stage = undefined;
    this.#leaving.close();
  }
}
