// A release's files, as a presentation gets them.

/** @import { Asset } from "xworld" */
/** @import { Release } from "../client/release.js" */

/**
 * Browsers recognise pictures, sounds and fonts by their bytes, but these only by their type.
 * @type {Record<string, string | undefined>}
 */
const TYPES = {
  css: "text/css",
  js: "text/javascript",
  json: "application/json",
  svg: "image/svg+xml",
  wasm: "application/wasm",
};

/**
 * @param {Release} release
 * @param {AbortSignal} signal Frees the assets' URLs.
 * @returns {(path: string) => Asset}
 */
export function assetsOf(release, signal) {
  /** @type {Map<string, string>} */
  const urls = new Map();
  signal.addEventListener("abort", () => {
    for (const url of urls.values()) URL.revokeObjectURL(url);
  });
  return (path) => {
    const bytes = release.files.get(`client/${path}`)?.bytes;
    if (!bytes) throw new Error(`the release has no \`client/${path}\``);
    return {
      bytes,
      get url() {
        signal.throwIfAborted();
        const type = TYPES[path.toLowerCase().split(".").pop() ?? ""];
        const url = urls.get(path) ?? URL.createObjectURL(new Blob([bytes], { type }));
        urls.set(path, url);
        return url;
      },
    };
  };
}
