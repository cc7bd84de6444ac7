// The client's platform, in a browser.

/** @import { Bytes, Platform, Storage } from "../client/platform.js" */

import { fileCache } from "./cache.js";

const LONGEST_SILENCE_MS = 30_000;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * @param {Storage} storage
 * @returns {Platform}
 */
export function browserPlatform(storage) {
  return {
    connect,
    download,
    stream,
    cache: fileCache,
    sha256,
    verify,
    instantiate: async (bytes) => (await WebAssembly.instantiate(bytes)).instance.exports,
    storage,
    now: () => performance.now(),
    after(delayMs, callback) {
      const timer = setTimeout(callback, delayMs);
      return () => clearTimeout(timer);
    },
    encodeText: (text) => encoder.encode(text),
    decodeText: (bytes) => decoder.decode(bytes),
  };
}

/** @type {Platform["connect"]} */
function connect(url, listener) {
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  socket.onopen = listener.opened;
  socket.onmessage = (event) => listener.received(new Uint8Array(event.data));
  socket.onclose = listener.closed;
  return {
    send: (bytes) => socket.send(bytes),
    close() {
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
    },
  };
}

/** @type {Platform["download"]} */
async function download(url, headers) {
  const signal = AbortSignal.timeout(LONGEST_SILENCE_MS);
  const response = await fetch(url, { cache: "no-store", headers, signal });
  return { status: response.status, bytes: new Uint8Array(await response.arrayBuffer()) };
}

/** @type {Platform["stream"]} */
async function stream(url, from, receive) {
  const controller = new AbortController();
  /** @type {<T>(awaited: Promise<T>) => Promise<T>} */
  const unlessSilent = (awaited) => {
    const timer = setTimeout(() => controller.abort("the server is silent"), LONGEST_SILENCE_MS);
    return awaited.finally(() => clearTimeout(timer));
  };
  try {
    const headers = new Headers(from ? { Range: `bytes=${from}-` } : {});
    const { ok, status, body } = await unlessSilent(
      fetch(url, { cache: "no-store", headers, signal: controller.signal }),
    );
    const reader = ok ? body?.getReader() : undefined;
    // A proxy may send the whole file instead of the range.
    for (let offset = status === 206 ? from : 0; reader; ) {
      const { done, value } = await unlessSilent(reader.read());
      if (done) break;
      await receive(value, offset);
      offset += value.length;
    }
    return status;
  } finally {
    controller.abort();
  }
}

/** @param {Bytes} bytes */
async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @type {Platform["verify"]} */
async function verify(hexKey, signature, bytes) {
  const key = await crypto.subtle.importKey("raw", fromHex(hexKey), "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", key, fromHex(signature), bytes);
}

/** @param {string} hex */
function fromHex(hex) {
  return Uint8Array.from(hex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}
