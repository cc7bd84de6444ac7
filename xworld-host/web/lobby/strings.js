// Everything that the lobby says. `{name}` stands for a fact that is filled in as text.

const STRINGS = {
  heading: "Pick a game",
  yourName: "Your name",
  guest: "Guest",
  play: "Play",
  playGame: "Play {title}",
  onePlayer: "1 player",
  players: "{count} players",
  realTime: "Real-time",
  turnBased: "Turn-based",
  version: "v{version}",
  noGames: "No games have been published here yet.",
  twoTabs: "Each tab is its own player. Open a second one to play against yourself.",
  dismiss: "Dismiss",

  loading: "Downloading and verifying…",
  loaded: "{loaded} of {total} KB",
  joining: "Connecting…",
  waiting: "Looking for players…",
  found: "{found} of {needed} found",
  aiJoinsIn: "The AI fills the empty seats in {seconds} s",
  cancel: "Cancel",
  reconnecting: "Reconnecting…",

  leave: "Leave",
  confirmLeave: "Leave this match?",
  leavingIsFinal: "You give up your seat, and cannot come back to it.",
  stay: "Keep playing",
  leaveMatch: "Leave match",

  won: "Your match is over: you won.",
  drew: "Your match is over: it was a draw.",
  placed: "Your match is over: you placed {place} of {count}.",

  "error.tls":
    "This page needs TLS. Browsers check a game's signature only over https:// or on localhost.",
  "error.unreachable": "The server cannot be reached. Trying again…",
  "error.download": "{file} could not be downloaded. Check your connection and try again.",
  "error.tampered": "The game was refused: {file} is not the file that its publisher signed.",
  "error.signature": "The game was refused: {file} is not a valid signature by a trusted key.",
  "error.unlisted": "The game was refused: {file} is not among its signed files.",
  "error.wrong-release": "The game was refused: {file} belongs to another game or version.",
  "error.incompatible": "This game was built for another version of XWorld.",
  "error.import":
    "{file} imports another file. A presentation must be one file: bundle its imports into it.",
  "error.script": "The game stopped because of an error in {file}.",
  "error.crashed": "The game could not run.",
  "error.aborted": "The match was cut short.",
  "error.left": "You are no longer in that match.",
  "error.gone": "That match is no longer on the server.",
  "error.replaced": "You have continued in another window.",
  "error.unauthorized": "The server did not let you sign in.",
  "error.unknown-game": "That game is no longer offered.",
  "error.busy": "The server is full. Try again in a moment.",
  "error.storage": "The server cannot start new matches at the moment.",
  "error.shutting-down": "The server is stopping. Try again in a moment.",
  "error.protocol-version": "This game is too old or too new for the server.",
  "error.other": "Something went wrong.",
};

/** @typedef {keyof typeof STRINGS} Key */

/**
 * @param {Key} key
 * @param {Record<string, unknown>} [facts]
 */
export function say(key, facts = {}) {
  return STRINGS[key].replace(/\{(\w+)\}/g, (_, name) => String(facts[name]));
}

/** @param {{ code: string, facts: Record<string, unknown> }} error */
export function sayError({ code, facts }) {
  const key = `error.${code}`;
  return say(key in STRINGS ? /** @type {Key} */ (key) : "error.other", facts);
}
