// The client's platform, in a browser.

/** @import { Bytes, Platform, Storage } from "../client/platform.js" */

import { fileCache } from "./cache.js";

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
async function download(url, onProgress, headers) {
  const response = await fetch(url, { cache: "no-store", headers });
  if (!response.ok || !response.body) {
    return { status: response.status, bytes: new Uint8Array(await response.arrayBuffer()) };
  }
  const reader = response.body.getReader();
  const chunks = [];
  let received = 0;
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      chunks.push(chunk.value);
      received += chunk.value.length;
      onProgress(received);
    }
  } finally {
    await reader.cancel();
  }
  return { status: response.status, bytes: new Uint8Array(await new Blob(chunks).arrayBuffer()) };
}

/** @param {Bytes} bytes */
async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @type {Platform["verify"]} */
async function verify(hexKey, signature, bytes) {
  const raw = Uint8Array.from(hexKey.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
  const key = await crypto.subtle.importKey("raw", raw, "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", key, signature, bytes);
}
