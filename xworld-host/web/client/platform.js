// All that the client needs from its surroundings. Nothing else in this folder touches a global
// beyond the language's own, so it runs wherever these can be supplied.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/**
 * @typedef {object} Platform
 * @property {(url: string, listener: SocketListener) => Socket} connect
 * @property {(url: string, onProgress: (bytes: number) => void, headers?: Record<string, string>)
 *   => Promise<Download>} download Gets a fresh copy, and stops and rejects if `onProgress` throws.
 *   An error's body is given too, with no progress.
 * @property {FileCache} cache
 * @property {(bytes: Bytes) => Promise<string>} sha256 In lower-case hex.
 * @property {(key: string, signature: Bytes, bytes: Bytes) => Promise<boolean>} verify
 *   Checks an Ed25519 signature against a raw public key in hex.
 * @property {(bytes: Bytes, path: string) => Promise<object>} instantiate Gives a wasm's exports.
 * @property {Storage} storage What one player keeps between visits.
 * @property {() => number} now Milliseconds, on a clock that does not go back.
 * @property {(delayMs: number, callback: () => void) => () => void} after Gives a way to cancel.
 * @property {(text: string) => Bytes} encodeText
 * @property {(bytes: Uint8Array) => string} decodeText Drops a BOM.
 */

/**
 * @typedef {object} SocketListener
 * @property {() => void} opened
 * @property {(bytes: Bytes) => void} received
 * @property {() => void} closed Also when the socket never opened.
 */

/**
 * @typedef {object} Socket
 * @property {(bytes: Bytes) => void} send
 * @property {() => void} close The listener hears nothing more.
 */

/** @typedef {{ status: number, bytes: Bytes }} Download */

/** @typedef {{ path: string, size: number, sha256: string }} FileEntry */

/**
 * Files by hash. It may lose or damage them, since the client verifies what it gets.
 * @typedef {object} FileCache
 * @property {(file: FileEntry) => Promise<Bytes | undefined>} get
 * @property {(file: FileEntry, bytes: Bytes) => Promise<void>} put
 * @property {(keep: FileEntry[]) => Promise<void>} trim Gets back under its size limit.
 */

/**
 * @typedef {object} Storage
 * @property {(key: string) => string} get Empty if there is no such key.
 * @property {(key: string, value: string) => void} set
 */

export {};
