// Importing a presentation from its verified bytes, and explaining its failures.

/** @import { Presentation } from "xworld" */
/** @import { Release } from "../client/release.js" */

import { ClientError } from "../client/error.js";

/** How browsers word an import that cannot be resolved or fetched. No error type tells it apart. */
const FAILED_IMPORT = /specifier|imported module|module (name|script)/i;

/** @typedef {{ hooks: Presentation, path: string, url: string }} Script */

/**
 * By hash. A browser never unloads a module, so importing it for each match would leak.
 * @type {Map<string, Script>}
 */
const imported = new Map();

/**
 * From now on the page runs no script from any address, so a presentation cannot import code that
 * was not verified. Call it once the page's own modules have loaded.
 */
export function forbidOtherScripts() {
  const policy = document.createElement("meta");
  policy.httpEquiv = "Content-Security-Policy";
  policy.content = "script-src blob: 'wasm-unsafe-eval'";
  document.head.append(policy);
}

/**
 * @param {Release} release
 * @returns {Promise<Script>}
 */
export async function importScript({ script: { path, sha256, bytes } }) {
  const known = imported.get(sha256);
  if (known) return known;
  const url = URL.createObjectURL(new Blob([bytes], { type: "text/javascript" }));
  try {
    const script = { hooks: await import(url), path, url };
    if (typeof script.hooks.onEnter !== "function") throw new Error("it exports no `onEnter`");
    imported.set(sha256, script);
    return script;
  } catch (error) {
    throw scriptError(error, { path, url });
  } finally {
    URL.revokeObjectURL(url);
  }
}

/**
 * @param {unknown} error
 * @param {{ path: string, url: string }} script
 */
export function scriptError(error, { path: file, url }) {
  console.error(error);
  const reason = String(error).replaceAll(url, file);
  if (isFailedImport(error)) {
    return new ClientError("import", `${file} imports another file: bundle it`, { file, reason });
  }
  const frames = error instanceof Error ? (error.stack ?? "").split("\n") : [];
  const trace = frames.filter((frame) => frame.includes(url)).join("\n");
  const facts = { file, reason, trace: trace.replaceAll(url, file) };
  return new ClientError("script", `${file} failed: ${reason}`, facts);
}

/** @param {unknown} error */
export function isFailedImport(error) {
  return error instanceof TypeError && FAILED_IMPORT.test(error.message);
}
