// The screen between a click on a game and its match or its waiting room.

/** @import { Game } from "../client/lobby.js" */
/** @import { State } from "../client/state.js" */

import { find, write } from "./dom.js";
import { showIcon } from "./games.js";
import { say } from "./language.js";
import { showSearch } from "./search.js";

/**
 * @param {Extract<State, { phase: "loading" | "joining" | "waiting" }>} state
 * @param {Game | undefined} game
 */
export function showWaiting(state, game) {
  showIcon(find("#waiting img"), game);
  write("#waiting h2", "release" in state ? state.release.title : (game?.title ?? state.gameId));
  write("#waiting-mode", "");
  write("#waiting-bytes", "");
  find("#progress").hidden = state.phase !== "loading";

  if (state.phase === "waiting") {
    const mode = game?.modes.find(({ id }) => id === state.mode);
    if (mode && game?.modes[1]) write("#waiting-mode", mode.title);
    write("#waiting-status", say(`search.${state.search.reason}`));
    showSearch(state.search, find("#waiting .details"));
  } else write("#waiting-status", say(state.phase));

  if (state.phase === "loading") {
    const [loaded, total] = [state.loaded, state.total].map((bytes) => Math.ceil(bytes / 1000));
    find("#progress").setAttribute("value", String(total && loaded / total));
    if (total) write("#waiting-bytes", say("loaded", { loaded, total }));
  }
}
