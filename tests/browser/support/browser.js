// One Chromium for a file's tests, and what a player does in it.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { chromium } from "playwright-core";

const PATIENCE_MS = 20_000;
const POLL_MS = 20;
const SLOW_FRAME_MS = 150;
/** A name that leads to loopback, but that the browser does not trust as it does `localhost`. */
export const INSECURE_HOST = "games.test";

const executablePath = process.env.PATH.split(path.delimiter)
  .map((folder) => path.join(folder, "chromium"))
  .find((file) => fs.existsSync(file));
assert(executablePath, "there is no `chromium` on PATH");

const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", `--host-resolver-rules=MAP ${INSECURE_HOST} 127.0.0.1`],
});
after(() => browser.close());

/**
 * A browser with its own storage, until the test `t` ends. Games get few frames unless
 * `hasEveryFrame`, since painting them with no GPU takes the time that the rest needs.
 */
export async function newProfile(t, { hasEveryFrame = false, ...options } = {}) {
  const profile = await browser.newContext({ viewport: { width: 640, height: 480 }, ...options });
  profile.setDefaultTimeout(PATIENCE_MS);
  t.after(() => profile.close());
  if (!hasEveryFrame) {
    await profile.addInitScript((delayMs) => {
      const request = requestAnimationFrame;
      globalThis.requestAnimationFrame = (callback) => setTimeout(request, delayMs, callback);
    }, SLOW_FRAME_MS);
  }
  return profile;
}

/** Opens the lobby, in a new profile unless one is given. */
export async function visit(t, site, { profile, name, suffix = "" } = {}) {
  const page = await (profile ?? (await newProfile(t))).newPage();
  await page.goto(site.url + suffix);
  if (name) await page.getByRole("textbox", { name: "Your name" }).fill(name);
  return page;
}

export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

export function play(page, gameId) {
  return page.locator(`[data-game="${gameId}"] .play`).click();
}

/** Waits for the client's phase, such as `waiting`. */
export function reach(page, phase) {
  return page.locator(`body[data-phase="${phase}"]`).waitFor();
}

/** Waits for a presentation's root to have these `data-` attributes. */
export function shows(page, data) {
  const attributes = Object.entries(data).map(([name, value]) => `[data-${name}="${value}"]`);
  return page.locator(`#stage ${attributes.join("")}`).waitFor();
}

/** Waits for a canvas game to announce this. Its names are between bidi isolates. */
export function announces(page, text) {
  const announcer = page.locator('#stage [role="status"]');
  return until(async () =>
    (await announcer.textContent()).replace(/[\u2068\u2069]/g, "").includes(text),
  );
}

/** The match that the page is in, and its seat there. */
export async function place(page) {
  await reach(page, "playing");
  return page.locator("#match").evaluate((element) => ({ ...element.dataset }));
}

export function notice(page) {
  return page.getByRole("alert").innerText();
}

/** Waits for `read` to give something truthy, and gives that. */
export async function until(read) {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const value = await read();
    if (value) return value;
    assert(performance.now() < deadline, `timed out waiting for ${read}`);
    await delay(POLL_MS);
  }
}

/** Two tabs of one browser, in a match of a two-player game. */
export async function pair(t, site, gameId, names = ["Left", "Right"]) {
  const profile = await newProfile(t);
  const pages = [];
  for (const name of names) pages.push(await visit(t, site, { profile, name }));
  for (const page of pages) await play(page, gameId);
  for (const page of pages) await reach(page, "playing");
  return pages;
}
