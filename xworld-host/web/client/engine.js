// The calling convention of a game's wasm, whose other half is `client/browser.rs` in the SDK.

/** @import { Player, Presence } from "xworld" */
/** @import { Bytes, Platform } from "./platform.js" */

import { parse } from "./values.js";

export const INTERFACE_VERSION = 1;

export const Op = {
  start: 0,
  opened: 1,
  closed: 2,
  received: 3,
  queue: 4,
  cancel: 5,
  leave: 6,
  send: 7,
  clock: 8,
  wake: 9,
  request: 10,
  setToken: 11,
  loadTables: 12,
  table: 13,
};

const TRANSMIT_RECORD = 0;

/**
 * @typedef {object} MatchInfo
 * @property {string} matchId
 * @property {string} gameId
 * @property {number} version
 * @property {number} firstVersion
 * @property {string} mode
 * @property {number} tickRateHz
 * @property {number} seat
 * @property {boolean} [spectating]
 * @property {Player[]} players
 */

/**
 * @typedef {"left" | "gone"
 *   | { finished: { ranks: number[], forfeited: number[], details: string } }
 *   | { aborted: { reason: string } }} Ending
 */

/**
 * @typedef {object} Progress
 * @property {number} found
 * @property {number} needed
 * @property {"players" | "rating" | "capacity"} reason What is missing.
 * @property {number | null} startInMs
 * @property {number | null} aiInMs
 */

/** @typedef {{ code: string, reason: string, offered?: number | null }} Refusal */

/**
 * @typedef {object} Clock
 * @property {number | null} serverTimeMs
 * @property {number} roundTripMs
 * @property {[from: number, to: number, share: number] | null} blend Frames, by their serials.
 */

/**
 * @typedef {{ type: "started", interface: number, hasViews: boolean }
 *   | { type: "wake", inMs: number | null }
 *   | { type: "clock" } & Clock
 *   | { type: "table", rows: unknown[] | null }
 *   | { type: "connect" }
 *   | { type: "disconnected", code: string }
 *   | { type: "closed", code: string, reason: string }
 *   | { type: "signedIn", player: string, name: string, token: string, inWaitingRoom: boolean }
 *   | { type: "waiting", progress: Progress }
 *   | { type: "queueRefused" } & Refusal
 *   | { type: "requested", request: number }
 *   | { type: "answered", request: number, json: string }
 *   | { type: "requestRefused", request: number } & Refusal
 *   | { type: "news", json: string }
 *   | { type: "seated", info: MatchInfo, resumed: boolean }
 *   | { type: "ended", matchId: string, ending: Ending }
 *   | { type: "frame", serial: number, view: unknown }
 *   | { type: "view", predicted: unknown, oldest: number }
 *   | { type: "gameEvent", event: unknown }
 *   | { type: "message", opcode: number, bytes: number[] }
 *   | { type: "presence", seat: number, presence: Presence }
 *   | { type: "joined", seat: number, player: Player }
 *   | { type: "sent", input: number }
 *   | { type: "notSent", code: "malformed" | "unsent", reason: string }
 *   | { type: "accepted", input: number, reply: any }
 *   | { type: "inputRefused", input: number, reason: string }} Notice
 */

/**
 * @typedef {object} Exports
 * @property {{ buffer: ArrayBuffer }} memory
 * @property {(length: number) => number} xworld_argument
 * @property {(op: number, nowMs: number, number: number) => number} xworld_call
 */

/**
 * Does one operation. Nothing that it gives points into the wasm's memory.
 * @param {Platform} platform
 * @param {Exports} wasm
 * @param {number} op
 * @param {Uint8Array | string} [argument]
 * @param {number} [number]
 */
export function call(platform, wasm, op, argument, number = 0) {
  if (argument !== undefined) {
    const bytes = typeof argument === "string" ? platform.encodeText(argument) : argument;
    // Any call can grow the memory, which replaces its buffer.
    const address = wasm.xworld_argument(bytes.length) >>> 0;
    new Uint8Array(wasm.memory.buffer).set(bytes, address);
  }
  const answer = wasm.xworld_call(op, platform.now(), number) >>> 0;
  const memory = new DataView(wasm.memory.buffer);
  const end = answer + 4 + memory.getUint32(answer, true);

  /** @type {{ transmit: Bytes[], notices: Notice[] }} */
  const records = { transmit: [], notices: [] };
  for (let at = answer + 4; at < end; ) {
    const bytes = new Uint8Array(memory.buffer, at + 5, memory.getUint32(at + 1, true));
    if (memory.getUint8(at) === TRANSMIT_RECORD) records.transmit.push(bytes.slice());
    else records.notices.push(parse(platform.decodeText(bytes)));
    at += 5 + bytes.length;
  }
  return records;
}
