// The lobby: shows whichever screen the client's state calls for.

/** @import { State } from "../client/state.js" */

import { claimGuest } from "../browser/guests.js";
import { browserPlatform } from "../browser/platform.js";
import { forbidOtherScripts, importScript } from "../browser/script.js";
import { Client } from "../client/client.js";
import { ClientError } from "../client/error.js";
import { parameter, server, takeToken, tokenInAddress } from "./address.js";
import { showBanners } from "./banners.js";
import { find, writeFixedStrings } from "./dom.js";
import { GameList } from "./games.js";
import { showHistory } from "./history.js";
import { followInvitation, takeCodes } from "./joining.js";
import { chooseLanguage, language, languageChanges } from "./language.js";
import { MatchScreen } from "./match.js";
import { NameField } from "./name.js";
import { hideNotice, showError, showResult } from "./notice.js";
import { hideRecords } from "./records.js";
import { RoomScreen } from "./room.js";
import { hideSearch } from "./search.js";
import { showWaiting } from "./waiting.js";

class Lobby {
  #client;
  #games;
  #name;
  #room;
  #match;
  /** @type {State | undefined} */
  #shown;

  /**
   * @param {Client} client
   * @param {string | undefined} token
   */
  constructor(client, token) {
    this.#client = client;
    this.#games = new GameList(client, token !== undefined);
    this.#name = new NameField(client, token);
    this.#room = new RoomScreen(client);
    this.#match = new MatchScreen(client);
    takeCodes(client);
    showBanners(client);
    find("#cancel").onclick = () => client.leave();
    find("#history").onclick = () => showHistory(client.api, this.#games.all);
    client.states.listen((state) => this.#enter(state));
    languageChanges.listen(() => this.#draw(client.state));
  }

  async open() {
    const [client, code] = [this.#client, parameter("room")];
    await this.#games.refresh();
    // The invitation stays in the address, for the studio's login to come back to.
    if (this.#games.isLockedOut) return this.#enter(client.state);
    if (code) {
      this.#enter(client.state);
      await followInvitation(code, client, this.#games, this.#name).catch(showError);
    } else {
      await client.resume();
      this.#enter(client.state);
    }
  }

  /** @param {State} state */
  #enter(state) {
    if (state === this.#shown) return;
    const isNewScreen = state.phase !== this.#shown?.phase;
    // An error in `onExit` comes while the way back to the waiting room is being shown.
    if (isNewScreen && ["idle", "gathering"].includes(this.#shown?.phase ?? "")) hideNotice();
    this.#shown = state;
    this.#match.close();
    document.body.dataset.phase = state.phase;
    if (isNewScreen) {
      hideRecords();
      scrollTo(0, 0);
    }

    if (state.phase === "playing") this.#match.show(state);
    this.#draw(state);
    if (state.phase === "idle") this.#games.refresh();
    if ("finished" in state && state.finished) showResult(state.finished);
    if ("error" in state && state.error) showError(state.error);
  }

  /** @param {State} state */
  #draw(state) {
    this.#name.refresh();
    if (!("search" in state && state.search)) hideSearch();
    if (state.phase === "gathering") this.#room.show(state);
    else if (state.phase !== "idle" && state.phase !== "playing") {
      showWaiting(state, this.#games.get("release" in state ? state.release.gameId : state.gameId));
    }
  }
}

forbidOtherScripts();
writeFixedStrings();
languageChanges.listen(writeFixedStrings);
const languages = /** @type {HTMLSelectElement} */ (find("#language"));
languages.value = language;
languages.onchange = () => chooseLanguage(languages.value);
find("#dismiss").onclick = hideNotice;
// A link that differs only in its token loads no new page, and may be for another account.
addEventListener("hashchange", () => tokenInAddress() !== undefined && location.reload());
try {
  const token = takeToken();
  if (!isSecureContext) throw new ClientError("tls", "WebCrypto needs a secure context");
  const platform = browserPlatform(await claimGuest(server));
  await new Lobby(new Client(platform, { server, token, prepare: importScript }), token).open();
} catch (error) {
  document.body.dataset.phase = "unusable";
  showError(error);
}
