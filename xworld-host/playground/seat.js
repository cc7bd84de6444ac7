// One seat of the playground, in a frame or on a phone. It runs a release as the lobby does, and
// enters the match afresh for each new build and each rewind.

/** @import { Notice } from "../web/client/engine.js" */
/** @import { Bytes } from "../web/client/platform.js" */
/** @import { Description, Release } from "../web/client/release.js" */

import { browserPlatform } from "../web/browser/platform.js";
import { forbidOtherScripts } from "../web/browser/script.js";
import { Stage } from "../web/browser/stage.js";
import { Connection } from "../web/client/connection.js";
import { Credentials } from "../web/client/credentials.js";
import { ClientError } from "../web/client/error.js";
import { Match } from "../web/client/match.js";
import { loadRelease, TABLES } from "../web/client/release.js";
import { outcomeOf } from "../web/client/state.js";
import { openChannel, server, socketUrl } from "./channel.js";
import { announce, find, make } from "./dom.js";

/**
 * @typedef {Pick<Description, "list" | "signature"> & { gameId: string, version: number, key: string }} Offer
 * @typedef {{ release: Offer | null, epoch: number, seatCount: number, pausedAtMs: number | null }} Cue
 */

/** @type {Map<string, Bytes>} */
const pieces = new Map();
const platform = browserPlatform({ get: () => "", set() {} });
// Quicker than the browser's cache, which each save would also fill.
platform.cache = {
  get: async ({ sha256, index }) => pieces.get(`${sha256}/${index}`),
  put: async ({ sha256, index }, bytes) => void pieces.set(`${sha256}/${index}`, bytes),
  async trim(keep) {
    const kept = new Set(keep);
    for (const key of pieces.keys()) if (!kept.has(key.split("/")[0])) pieces.delete(key);
  },
};

/** A number, `none` for a spectator, or nothing while a phone is choosing. */
let seat = new URLSearchParams(location.search).get("seat");
/** @type {Cue | undefined} */
let cue;
/** @type {{ signature: string, release: Promise<Release> } | undefined} */
let loaded;
/** @type {{ name: string, connection?: Connection, stage?: Stage } | undefined} */
let visit;

/** Its clock stands still when the room's does. */
class PausableMatch extends Match {
  get serverTime() {
    return cue?.pausedAtMs ?? super.serverTime;
  }

  /** @type {Match["smooth"]} */
  smooth(select) {
    return typeof cue?.pausedAtMs === "number" ? select(this.view) : super.smooth(select);
  }
}

forbidOtherScripts();
Object.assign(globalThis, { currentView: () => visit?.stage?.match.view });
const order = openChannel("cue", (/** @type {Cue | undefined} */ news) => {
  cue = news;
  follow();
});

function follow() {
  find("#choices").hidden = seat !== null;
  if (!cue?.release)
    return announce("#banner", cue ? "Waiting for the first build" : "xworld dev has stopped");
  if (seat === null) return offerSeats(cue.seatCount);
  const name = `${cue.release.signature} ${cue.epoch}`;
  if (visit?.name === name) return;
  visit?.connection?.close();
  const own = { name, stage: visit?.stage };
  visit = own;
  enter(own, cue.release, cue.epoch).catch((error) => own === visit && fail(error));
}

/** @param {number} count */
function offerSeats(count) {
  const choice = (/** @type {string} */ label, /** @type {number | "none"} */ wanted) => {
    const onclick = () => {
      seat = String(wanted);
      history.replaceState(null, "", `?seat=${seat}`);
      if (wanted !== "none") order({ type: "role", seat: wanted, ai: false });
      follow();
    };
    return make("button", { onclick }, label);
  };
  announce("#banner", "");
  const seats = Array.from({ length: count }, (_, number) => choice(`Play seat ${number}`, number));
  find("#choices").replaceChildren(...seats, choice("Watch", "none"));
}

/**
 * @param {NonNullable<typeof visit>} own
 * @param {Offer} offer
 * @param {number} epoch
 */
async function enter(own, { key, gameId, version, list, signature }, epoch) {
  if (loaded?.signature !== signature) {
    const request = { server, keys: [key], gameId, version, onProgress() {} };
    loaded = {
      signature,
      release: loadRelease(platform, { list, signature, cdn: null, game: null }, request),
    };
  }
  const release = await loaded.release;
  const wasm = await platform.instantiate(release.wasm.bytes, release.wasm.path);
  if (own !== visit) return;

  const page = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
  const url = socketUrl(`ws?page=${page}&epoch=${epoch}${seat === "none" ? "" : `&seat=${seat}`}`);
  /** @type {Match | undefined} */
  let match;
  const listener = (/** @type {Notice} */ notice) => {
    if (notice.type === "seated" && !match) {
      match = new PausableMatch(
        connection,
        { ...notice.info, spectating: seat === "none" },
        platform.now,
      );
      own.stage?.close();
      own.stage = new Stage(
        find("#stage"),
        release,
        match,
        surroundings(notice.info.tickRateHz > 0),
      );
      announce("#errors", "");
    } else if (notice.type === "ended") {
      const outcome = outcomeOf(notice.ending, 0);
      if ("finished" in outcome && outcome.finished) match?.finish(outcome.finished.result);
    } else if (notice.type === "closed") fail(ClientError.refusal(notice));
    else match?.handle(notice);
    if (notice.type === "seated") announce("#banner", "");
    if (notice.type === "disconnected" && match && !match.result)
      announce("#banner", "Reconnecting…");
  };
  const connection = new Connection(
    platform,
    wasm,
    url,
    new Credentials(platform.storage),
    listener,
  );
  own.connection = connection;
  connection.start({ name: "", token: "", matchId: "" }, release.files.get(TABLES)?.bytes);
}

/**
 * @param {boolean} isRealTime
 * @returns {import("../web/browser/stage.js").Surroundings}
 */
function surroundings(isRealTime) {
  const restart = () => order({ type: "restart" });
  let shownMs = cue?.pausedAtMs;
  return {
    language: navigator.language.startsWith("zh") ? "zh-Hans" : "en",
    hasRoom: () => false,
    exit: (error) => (error ? fail(error) : restart()),
    playAgain: restart,
    rematch: restart,
    showResult: ({ ranks }) => announce("#banner", `The match is over. Ranks: ${ranks.join(", ")}`),
    // Or a paused presentation would go on moving its player.
    pace(dt) {
      const [beforeMs, nowMs] = [shownMs, cue?.pausedAtMs];
      shownMs = nowMs;
      return isRealTime && typeof nowMs === "number"
        ? Math.max(0, nowMs - (beforeMs ?? nowMs)) / 1000
        : dt;
    },
  };
}

/** @param {unknown} error */
function fail(error) {
  const { message, facts } = ClientError.from(error, "crashed");
  announce("#errors", [message, facts.trace].filter(Boolean).join("\n"));
  visit?.stage?.close();
  if (visit) visit.stage = undefined;
}
