// Loading a release. No byte of it is handed on before its hash has been checked against a file
// list that a trusted key signed.

/** @import { Bytes, FileEntry, Platform } from "./platform.js" */
/** @import { Game } from "./lobby.js" */
/** @import { VerifiedFile } from "./transfer.js" */

import { ClientError } from "./error.js";
import { Transfer, tampered } from "./transfer.js";

export const FRAMEWORK_VERSION = "0.1.0";
export const TABLES = "client/tables.bin";

const LIST = "files.txt";
const SIGNATURE = "files.txt.sig";
const MANIFEST = "game.json";
const LIST_HEADER = "xworld-files 1";
const MAX_LIST_BYTES = 8 << 20;

/**
 * @typedef {object} Release
 * @property {string} gameId
 * @property {number} version
 * @property {string} title
 * @property {Map<string, VerifiedFile>} files Everything under `client/`, by its path.
 * @property {VerifiedFile} wasm
 * @property {VerifiedFile} script
 */

/**
 * @typedef {object} Description What the server says of a release.
 * @property {{ size: number, sha256: string }} list
 * @property {string} signature In hex.
 * @property {string | null} cdn
 * @property {Game | null} game Only for a version that is on offer, or has rooms.
 */

/**
 * @typedef {object} ReleaseRequest
 * @property {string} server The base URL, ending with `/`.
 * @property {string[]} keys
 * @property {string} gameId
 * @property {number} version
 * @property {(loaded: number, total: number) => void} onProgress In bytes. Throw to cancel.
 */

/**
 * @param {Platform} platform
 * @param {Description} description
 * @param {ReleaseRequest} request
 * @returns {Promise<Release>}
 */
export async function loadRelease(platform, { list, signature, cdn }, request) {
  const { server, keys, gameId, version, onProgress } = request;
  const transfer = new Transfer(platform, { server, cdn, gameId });
  if (list.size > MAX_LIST_BYTES) throw tampered(LIST);
  const listBytes = await transfer.one({ ...list, path: LIST });
  const entries = await signedEntries(platform, listBytes, signature, keys);

  const listed = entries.find((file) => file.path === MANIFEST);
  if (!listed) throw unlisted(MANIFEST);
  const manifest = readManifest(platform, await transfer.one(listed));
  // An old release, or another game's, has a good signature too.
  if (manifest.gameid !== gameId || manifest.version !== version) {
    const message = `${MANIFEST} is not that of ${gameId} version ${version}`;
    throw new ClientError("wrong-release", message, { file: MANIFEST });
  }
  checkFramework(manifest.minframeworkversion ?? FRAMEWORK_VERSION);

  const wanted = entries.filter((file) => file.path.startsWith("client/"));
  const trim = () => platform.cache.trim([list, listed, ...wanted].map((file) => file.sha256));
  const files = await transfer.all(wanted, onProgress).finally(trim);
  const named = (/** @type {string} */ path) => {
    const file = files.get(path);
    if (!file) throw unlisted(path);
    return file;
  };
  const wasm = named(manifest.clientwasm ?? "client/game.wasm");
  const script = named(manifest.clientscript ?? "client/main.js");
  return { gameId, version, title: manifest.title ?? gameId, files, wasm, script };
}

/**
 * @param {Platform} platform
 * @param {Bytes} list
 * @param {string} signature
 * @param {string[]} keys
 * @returns {Promise<FileEntry[]>}
 */
async function signedEntries(platform, list, signature, keys) {
  const verdicts = await Promise.all(keys.map((key) => platform.verify(key, signature, list)));
  if (!verdicts.includes(true)) {
    const message = `${SIGNATURE} is not a trusted key's signature of ${LIST}`;
    throw new ClientError("signature", message, { file: SIGNATURE });
  }
  const [header, ...lines] = platform.decodeText(list).split("\n").slice(0, -1);
  if (header !== LIST_HEADER) {
    throw new ClientError("incompatible", `${LIST} has an unknown format`, { file: LIST });
  }
  return lines.map((line) => {
    const [, size, sha256, path] = line.split("\t");
    return { path, size: Number(size), sha256 };
  });
}

/**
 * @param {Platform} platform
 * @param {Bytes} bytes
 * @returns {Record<string, any>} With the names in lower case and unhyphenated, since they may be in any style.
 */
function readManifest(platform, bytes) {
  const fields = Object.entries(JSON.parse(platform.decodeText(bytes)));
  return Object.fromEntries(
    fields.map(([name, value]) => [name.toLowerCase().replace(/-/g, ""), value]),
  );
}

/** @param {string} needed */
function checkFramework(needed) {
  const [theirs, ours] = [needed, FRAMEWORK_VERSION].map((text) =>
    text.split(/[.+-]/, 3).map(Number),
  );
  const lead =
    theirs.map((part, at) => part - ours[at]).find((difference) => difference !== 0) ?? 0;
  if (lead <= 0) return;
  const message = `the game needs XWorld ${needed}, but this client has ${FRAMEWORK_VERSION}; update it`;
  throw new ClientError("outdated", message);
}

/** @param {string} file */
function unlisted(file) {
  return new ClientError("unlisted", `${file} is not in ${LIST}`, { file });
}
