// The playground's page: the build, the clock, the seats, the true state and the log.

/** @import { Role } from "./pane.js" */

import { parseExactly } from "../web/client/values.js";
import { openChannel } from "./channel.js";
import { announce, find, make, outline, write } from "./dom.js";
import { Pane } from "./pane.js";

/**
 * @typedef {object} MatchStatus
 * @property {string} id
 * @property {string} title
 * @property {{ id: string, title: string, minPlayers: number, playerCount: number }[]} modes
 * @property {{ id: string, title: string, choices: unknown[] }[]} options
 * @property {{ mode: string, options: Record<string, unknown> }} chosen
 * @property {boolean} hasAi
 * @property {Role[]} seats
 * @property {number} spectatorLatencyMs
 * @property {boolean} isPaused
 * @property {boolean} hasEnded
 * @property {string | null} fault
 * @property {number} timeMs
 * @property {{ first: number, at: number, last: number, isAhead: boolean }} steps
 * @property {string | null} label What led to the step that it is at.
 * @property {string} state As JSON.
 *
 * @typedef {object} Status
 * @property {{ phase: "running" | "failed" | "done", text?: string }} build
 * @property {{ url: string, picture: string } | null} invitation
 * @property {{ kind: string, timeMs: number, text: string, count: number }[]} log
 * @property {MatchStatus | null} match
 */

const PHASES = { running: "Building…", failed: "The build failed", done: "Up to date" };

const order = openChannel("status", show);
const spectator = new Pane(null, order);
/** @type {Pane[]} */
const panes = [];
/** @type {Record<string, string>} What each part was last drawn from. */
const drawn = {};
/** @type {HTMLInputElement} */
const slider = find("#steps");

find("main").append(spectator.element);
find("#restart").onclick = () => order({ type: "restart" });
find("#step").onclick = () => order({ type: "step" });
slider.oninput = () => order({ type: "goTo", step: slider.valueAsNumber });

/** @param {Status | undefined} status */
function show(status) {
  find("#build").dataset.phase = status?.build.phase ?? "failed";
  if (!status) return write(find("#build"), "xworld dev has stopped");
  const { build, invitation, log, match } = status;
  const isStale = build.phase === "failed" && match;
  write(find("#build"), PHASES[build.phase] + (isStale ? "; the last good one is running" : ""));
  if (build.phase !== "running") {
    announce("#errors", (build.phase === "failed" && build.text) || "");
    announce("#warnings", (build.phase === "done" && build.text) || "");
  }
  redraw("invitation", invitation, () => {
    find("#invite").hidden = !invitation;
    if (!invitation) return;
    find("#invitation img").src = `data:image/svg+xml,${encodeURIComponent(invitation.picture)}`;
    write(find("#invitation p"), invitation.url);
  });
  redraw("log", log, () => showLog(log));
  if (!match) return;

  document.body.dataset.match = match.id;
  write(find("h1"), match.title);
  announce(
    "#fault",
    match.fault ? `${match.fault}\nSave a fix, and the match goes on from the step before.` : "",
  );
  redraw("setup", [match.modes, match.options, match.chosen, match.seats.length], () =>
    showSetup(match),
  );
  redraw("state", match.state, () => write(find("#state"), outline(parseExactly(match.state))));
  showClock(match);
  showSeats(match);
}

/**
 * Drawing again would close a menu, or lose a selection.
 * @param {string} part
 * @param {unknown} facts
 * @param {() => void} draw
 */
function redraw(part, facts, draw) {
  const json = JSON.stringify(facts);
  if (drawn[part] !== json) draw();
  drawn[part] = json;
}

/** @param {number} ms */
function seconds(ms) {
  return `${(ms / 1000).toFixed(2)} s`;
}

/** @param {Status["log"]} log */
function showLog(log) {
  const list = find("#log");
  const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 20;
  const lines = log.map(({ kind, timeMs, text, count }) =>
    make(
      "li",
      { className: kind },
      make("time", {}, seconds(timeMs)),
      ` ${text}`,
      count > 1 ? ` ×${count}` : "",
    ),
  );
  list.replaceChildren(...lines);
  if (isAtEnd) list.scrollTop = list.scrollHeight;
}

/** @param {MatchStatus} match */
function showSetup({ modes, options, chosen, seats }) {
  /** @type {(title: string, choices: unknown[], current: unknown, change: (choice: any) => object) => Node[]} */
  const menu = (title, choices, current, change) => {
    const items = choices.map((choice) =>
      make("option", { selected: choice === current }, String(choice)),
    );
    const onchange = (/** @type {any} */ { target }) =>
      order({ type: "restart", ...change(choices[target.selectedIndex]) });
    return choices.length > 1
      ? [make("label", {}, `${title} `, make("select", { onchange }, ...items))]
      : [];
  };
  const { minPlayers, playerCount } = modes.find((mode) => mode.id === chosen.mode) ?? modes[0];
  const counts = Array.from(
    { length: playerCount - minPlayers + 1 },
    (_, more) => minPlayers + more,
  );
  find("#setup").replaceChildren(
    ...menu(
      "Mode",
      modes.map((mode) => mode.id),
      chosen.mode,
      (mode) => ({ mode }),
    ),
    ...menu("Seats", counts, seats.length, (count) => ({ seats: count })),
    ...options.flatMap(({ id, title, choices }) =>
      menu(title, choices, chosen.options[id], (choice) => ({ options: { [id]: choice } })),
    ),
  );
}

/** @param {MatchStatus} match */
function showClock({ steps, isPaused, hasEnded, fault, timeMs, label }) {
  const [isStill, before] = [isPaused || fault !== null, steps.isAhead ? steps.at : steps.at - 1];
  write(find("#pause"), isStill ? "Resume" : "Pause");
  find("#pause").onclick = () => order({ type: isStill ? "resume" : "pause" });
  find("#back").onclick = () => order({ type: "goTo", step: before });
  find("#back").disabled = before < steps.first;
  find("#step").disabled = hasEnded || fault !== null;
  if (!slider.matches(":active"))
    Object.assign(slider, { min: steps.first, max: steps.last, value: steps.at });
  const what = hasEnded ? "the match is over" : (label ?? "");
  write(find("#position"), `${seconds(timeMs)} · step ${steps.at} of ${steps.last} · ${what}`);
}

/** @param {MatchStatus} match */
function showSeats({ seats, hasAi, spectatorLatencyMs }) {
  while (panes.length > seats.length) panes.pop()?.element.remove();
  for (const [seat, role] of seats.entries()) {
    if (!panes[seat]) {
      panes[seat] = new Pane(seat, order);
      spectator.element.before(panes[seat].element);
    }
    panes[seat].show(role, hasAi);
  }
  spectator.show(
    { ai: false, cut: false, presence: "present", latencyMs: spectatorLatencyMs },
    false,
  );
  find("main").style.setProperty(
    "--columns",
    seats.length === 2 ? 3 : Math.ceil(Math.sqrt(seats.length + 1)),
  );
}
