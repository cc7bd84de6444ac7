// The player's finished matches, and what each did to their rating.

/** @import { Api } from "../client/api.js" */
/** @import { Game, PastMatch, PastPlayer } from "../client/lobby.js" */

import { make, nameOf } from "./dom.js";
import { language, say } from "./language.js";
import { remark, showRecords } from "./records.js";

/**
 * @param {Api} api
 * @param {Game[]} games
 */
export function showHistory(api, games) {
  const each = games.length > 1 ? games.map(({ gameId: id, title }) => ({ id, title })) : [];
  showRecords({
    title: say("history"),
    filter: {
      label: say("game"),
      choices: [{ id: "", title: say("allGames") }, ...each],
      chosen: "",
    },
    async read(gameId, after) {
      const { matches, next } = await api.history({ gameId, after });
      const rows = matches.map((match) => row(match, games));
      return { content: [rows.length ? make("ol", {}, ...rows) : remark(say("noHistory"))], next };
    },
  });
}

/**
 * @param {PastMatch} match
 * @param {Game[]} games One that has been withdrawn is shown by its id.
 */
function row(match, games) {
  const own = match.players[match.seat];
  const game = games.find(({ gameId }) => gameId === match.gameId);
  const mode = game?.modes[1] && game.modes.find(({ id }) => id === match.mode);
  const title = [game?.title ?? match.gameId, mode?.title].filter(Boolean).join(" · ");
  const ended = new Date(match.endedAtMs);
  const when = ended.toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  const verdict = verdictOf(match);
  return make(
    "li",
    {},
    make("strong", { className: verdict }, say(`past.${verdict}`, { place: own.rank })),
    make(
      "div",
      {},
      make("h3", {}, title),
      make("p", {}, ...sides(match)),
      make("time", { dateTime: ended.toISOString() }, when),
    ),
    make("p", { className: "rating" }, ...ratingChange(own)),
  );
}

/** @param {PastMatch} match */
function verdictOf({ players, seat }) {
  const { rank, forfeited } = players[seat];
  if (rank === null) return "aborted";
  if (forfeited) return "left";
  if (players.length === 1) return "finished";
  if (players.every((player) => player.rank === rank)) return "drew";
  if (rank === 1) return "won";
  return new Set(players.map((player) => player.rank)).size > 2 ? "placed" : "lost";
}

/**
 * Everyone's names, by team, with the player's own side first.
 * @param {PastMatch} match
 */
function sides({ players, seat }) {
  const sideOf = (/** @type {number} */ seat) => players[seat].team ?? seat;
  const order = new Set([seat, ...players.keys()].map(sideOf));
  return [...order].flatMap((side, index) => {
    const names = players.filter((_, seat) => sideOf(seat) === side).map(({ name }) => name);
    const listed = names.flatMap((name, index) => [index ? " + " : "", nameOf(name)]);
    return [index > 0 && make("span", { className: "versus" }, ` ${say("versus")} `), ...listed];
  });
}

/** @param {PastPlayer} player */
function ratingChange({ rating }) {
  if (!rating) return [say("unrated")];
  const change = rating.after - rating.before;
  const signed = change.toLocaleString(language, { signDisplay: "always" });
  return [
    make("b", { className: change < 0 ? "lost" : "won" }, signed),
    `${rating.before} → ${rating.after}`,
  ];
}
