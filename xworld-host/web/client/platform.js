// All that the client needs from its surroundings. Nothing else in this folder touches a global
// beyond the language's own, so it runs wherever these can be supplied.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/**
 * @typedef {object} Platform
 * @property {(url: string, listener: SocketListener) => Socket} connect
 * @property {(url: string, headers?: Record<string, string>) => Promise<Download>} download
 *   Gets a fresh copy, whatever its status.
 * @property {(url: string, from: number, receive: (chunk: Bytes, offset: number) => Promise<void>)
 *   => Promise<number>} stream Gives a file from byte `from` or earlier, and then the HTTP status.
 *   It stops and rejects if `receive` does, or if the server falls silent.
 * @property {FileCache} cache
 * @property {(bytes: Bytes) => Promise<string>} sha256 In lower-case hex.
 * @property {(key: string, signature: string, bytes: Bytes) => Promise<boolean>} verify
 *   Checks an Ed25519 signature against a raw public key, both in hex.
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

/** @typedef {{ sha256: string, index: number, size: number }} Piece `sha256` is its file's. */

/**
 * Pieces of files. It may lose or damage them, since the client verifies what it gets.
 * @typedef {object} FileCache
 * @property {(piece: Piece) => Promise<Bytes | undefined>} get
 * @property {(piece: Piece, bytes: Bytes) => Promise<void>} put
 * @property {(keep: string[]) => Promise<void>} trim Gets back under its size limit, sparing the
 *   files with these hashes.
 */

/**
 * @typedef {object} Storage
 * @property {(key: string) => string} get Empty if there is no such key.
 * @property {(key: string, value: string) => void} set
 */

export {};
