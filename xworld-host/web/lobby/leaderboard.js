// A game's best players, and the player's own rank.

/** @import { Api } from "../client/api.js" */
/** @import { Game, Leaderboard, Standing } from "../client/lobby.js" */

import { make, nameOf } from "./dom.js";
import { say } from "./language.js";
import { remark, showRecords } from "./records.js";

const COLUMNS = /** @type {const} */ (["rank", "player", "rating", "matches"]);

/**
 * @param {Api} api
 * @param {Game} game It must have a rated mode.
 * @param {string} mode The one to begin with, if it is rated.
 */
export function showLeaderboard(api, game, mode) {
  const choices = game.modes.filter(({ rated }) => rated);
  const chosen = (choices.find(({ id }) => id === mode) ?? choices[0]).id;
  showRecords({
    title: `${say("leaderboard")} · ${game.title}`,
    filter: { label: say("mode"), choices, chosen },
    async read(mode, after) {
      const board = await api.leaderboard(game.gameId, { mode, after });
      return { content: draw(board), next: board.next };
    },
  });
}

/** @param {Leaderboard} board */
function draw({ entries, own, players }) {
  if (players === 0) return [remark(say("noStandings"))];
  const standing = own ? say("ownRank", { ...own, count: players }) : say("unranked");
  const headings = COLUMNS.map((key) => make("th", { scope: "col" }, say(key)));
  const head = make("thead", {}, make("tr", {}, ...headings));
  return [
    make("p", { className: "standing" }, standing),
    make("table", {}, head, make("tbody", {}, ...entries.map(row))),
  ];
}

/** @param {Standing} standing */
function row({ rank, name, rating, matches, isYou }) {
  const cells = [String(rank), nameOf(name), String(rating), String(matches)];
  const ariaCurrent = isYou ? "true" : null;
  return make("tr", { ariaCurrent }, ...cells.map((cell) => make("td", {}, cell)));
}
