// Downloading a release. No byte of it is handed on before its hash has been checked against a
// file list that a trusted key signed.

/** @import { Bytes, FileEntry, Platform } from "./platform.js" */

import { ClientError } from "./error.js";

const LIST = "files.txt";
const SIGNATURE = "files.txt.sig";
const MANIFEST = "game.json";
const LIST_HEADER = "xworld-files 1";
const MAX_LIST_BYTES = 8 << 20;
const PARALLEL_DOWNLOADS = 6;
const RETRY_DELAYS_MS = [100, 500];

/**
 * @typedef {object} Release
 * @property {string} gameId
 * @property {number} version
 * @property {string} title
 * @property {Map<string, VerifiedFile>} files Everything under `client/`, by its path.
 * @property {VerifiedFile} wasm
 * @property {VerifiedFile} script
 */

/** @typedef {FileEntry & { bytes: Bytes }} VerifiedFile */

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
 * @param {ReleaseRequest} request
 * @returns {Promise<Release>}
 */
export async function loadRelease(platform, { server, keys, gameId, version, onProgress }) {
  const folder = `${server}games/${encodeURIComponent(gameId)}/${version}/`;
  const list = await withRetries(platform, () => signedList(platform, folder, keys));

  const listed = list.find((file) => file.path === MANIFEST);
  if (!listed) throw unlisted(MANIFEST);
  const manifest = readManifest(platform, await verified(platform, folder, listed, () => {}));
  // An old release, or another game's, has a good signature too.
  if (manifest.gameid !== gameId || manifest.version !== version) {
    const message = `${MANIFEST} is not that of ${gameId} version ${version}`;
    throw new ClientError("wrong-release", message, { file: MANIFEST });
  }

  const wanted = list.filter((file) => file.path.startsWith("client/"));
  const files = await verifiedFiles(platform, folder, wanted, onProgress);
  await platform.cache.trim([listed, ...wanted]);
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
 * Rejects with the code `download` unless the server answers with the file.
 * @param {Platform} platform
 * @param {string} base
 * @param {string} file
 * @param {(bytes: number) => void} [onProgress]
 */
async function download(platform, base, file, onProgress = () => {}) {
  const url = base + file.split("/").map(encodeURIComponent).join("/");
  const { status, bytes } = await platform.download(url, onProgress).catch((error) => {
    if (error instanceof ClientError) throw error;
    throw new ClientError("download", `cannot download ${file}: ${error}`, { file });
  });
  if (status === 200) return bytes;
  throw new ClientError("download", `cannot download ${file}: HTTP ${status}`, { file, status });
}

/**
 * @param {Platform} platform
 * @param {string} folder
 * @param {string[]} keys
 * @returns {Promise<FileEntry[]>}
 */
async function signedList(platform, folder, keys) {
  const bounded = (/** @type {string} */ file) =>
    download(platform, folder, file, (bytes) => {
      if (bytes > MAX_LIST_BYTES) throw tampered(file);
    });
  const [list, signature] = await Promise.all([bounded(LIST), bounded(SIGNATURE)]);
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
 * @returns {Record<string, any>} With the names in lower case, since they may be in any.
 */
function readManifest(platform, bytes) {
  const fields = Object.entries(JSON.parse(platform.decodeText(bytes)));
  return Object.fromEntries(fields.map(([name, value]) => [name.toLowerCase(), value]));
}

/**
 * @param {Platform} platform
 * @param {string} folder
 * @param {FileEntry[]} wanted
 * @param {ReleaseRequest["onProgress"]} onProgress
 */
async function verifiedFiles(platform, folder, wanted, onProgress) {
  /** @type {Map<string, VerifiedFile>} */
  const files = new Map();
  const total = wanted.reduce((sum, file) => sum + file.size, 0);
  const remaining = [...wanted];
  let loaded = 0;
  let failed = false;

  const work = async () => {
    for (let file = remaining.pop(); file; file = remaining.pop()) {
      let counted = 0;
      const count = (/** @type {number} */ bytes) => {
        if (failed) throw new ClientError("cancelled", "another file has failed");
        loaded += bytes - counted;
        counted = bytes;
        onProgress(loaded, total);
      };
      files.set(file.path, { ...file, bytes: await verified(platform, folder, file, count) });
      count(file.size);
    }
  };
  await Promise.all(Array.from({ length: PARALLEL_DOWNLOADS }, work)).catch((error) => {
    failed = true;
    throw error;
  });
  return files;
}

/**
 * @param {Platform} platform
 * @param {string} folder
 * @param {FileEntry} file
 * @param {(bytes: number) => void} onProgress
 */
async function verified(platform, folder, file, onProgress) {
  const cached = await platform.cache.get(file);
  if (cached && (await platform.sha256(cached)) === file.sha256) return cached;
  return withRetries(platform, async () => {
    const bytes = await download(platform, folder, file.path, (received) => {
      if (received > file.size) throw tampered(file.path);
      onProgress(received);
    });
    if ((await platform.sha256(bytes)) !== file.sha256) throw tampered(file.path);
    await platform.cache.put(file, bytes);
    return bytes;
  });
}

/**
 * Wrong bytes are tried again too, since a proxy may have had a stale copy.
 * @template T
 * @param {Platform} platform
 * @param {() => Promise<T>} attempt
 */
async function withRetries(platform, attempt) {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await attempt();
    } catch (error) {
      const { code, facts } = ClientError.from(error, "internal");
      if (!["download", "tampered", "signature"].includes(code) || facts.status === 404)
        throw error;
    }
    await new Promise((resolve) => platform.after(delayMs, () => resolve(undefined)));
  }
  return attempt();
}

/** @param {string} file */
function tampered(file) {
  return new ClientError("tampered", `${file} is not the file that was signed`, { file });
}

/** @param {string} file */
function unlisted(file) {
  return new ClientError("unlisted", `${file} is not in ${LIST}`, { file });
}
