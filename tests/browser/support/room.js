// What a player does in and around a waiting room.

import { press, reach, until, visit } from "./browser.js";

/** Opens a waiting room, and gives its code. */
export async function host(page, gameId, mode) {
  const card = page.locator(`[data-game="${gameId}"]`);
  if (mode) await card.getByRole("combobox").selectOption(mode);
  await card.locator(".friends").click();
  await reach(page, "gathering");
  return page.locator("#room-code").innerText();
}

export async function enterCode(page, text) {
  await page.locator("#code").fill(text);
  await page.locator("#code").press("Enter");
}

/** A new tab of `profile`, in the room with this code. */
export async function friend(t, site, code, { profile, name }) {
  const page = await visit(t, site, { profile, name });
  await enterCode(page, code);
  await reach(page, "gathering");
  return page;
}

/** The row of a seat, from 0. */
export function seat(page, index) {
  return page.locator("#room-seats li").nth(index);
}

/** Waits for the seats to hold these names, with `-` for a free one. */
export async function seated(page, ...names) {
  const read = (rows) => rows.map((row) => row.querySelector("bdi")?.textContent ?? "-").join();
  await reach(page, "gathering");
  await until(
    async () => (await page.locator("#room-seats li").evaluateAll(read)) === names.join(),
  );
}

/** Gets the others ready, and has the owner start. */
export async function start(owner, ...others) {
  for (const page of others) await press(page, "I'm ready");
  await press(owner, "Start");
  for (const page of [owner, ...others]) await reach(page, "playing");
}
