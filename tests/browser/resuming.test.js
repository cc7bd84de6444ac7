import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import {
  announces,
  newProfile,
  pair,
  place,
  play,
  press,
  reach,
  shows,
  visit,
} from "./support/browser.js";
import { FOR_PEOPLE, Site } from "./support/site.js";

const BANNER = "Reconnecting";

/** A match in which the first page has made a pick that the server has. */
async function midRound(t, ...others) {
  const site = await Site.open(t, FOR_PEOPLE, ...others);
  const [a, b] = await pair(t, site, "rps");
  await press(a, "Rock");
  await announces(b, "Left has picked");
  return { site, a, b, before: await place(a) };
}

/** The round can only go to `page` if its earlier pick still stands. */
async function winsTheRound(page, before) {
  await shows(page, { score: "1-0" });
  assert.deepEqual(await place(page), before);
}

test("a reload resumes the match", async (t) => {
  const { a, b, before } = await midRound(t);
  await a.reload();
  await a.getByText("Rock it is").waitFor({ state: "attached" });
  await press(b, "Scissors");
  await winsTheRound(a, before);
});

test("a new tab takes up the match of one that was closed", async (t) => {
  const { site, a, b, before } = await midRound(t);
  await a.close();
  const again = await visit(t, site, { profile: b.context() });
  await again.getByText("Rock it is").waitFor({ state: "attached" });
  await press(b, "Scissors");
  await winsTheRound(again, before);
});

test("a cut connection resumes, and a pick made meanwhile counts", async (t) => {
  const { site, a, b, before } = await midRound(t);
  site.proxy.cut();
  await b.getByText(BANNER).waitFor();
  await press(b, "Scissors");
  site.proxy.mend();
  await winsTheRound(a, before);
  await b.getByText(BANNER).waitFor({ state: "hidden" });
});

test("a server that is killed and started again resumes the match", async (t) => {
  const { site, a, b, before } = await midRound(t);
  await site.kill();
  await a.getByText(BANNER).waitFor();
  await site.start();
  for (const page of [a, b]) await page.getByText(BANNER).waitFor({ state: "hidden" });
  await press(b, "Scissors");
  await winsTheRound(a, before);
});

test("a match that cannot be restored is aborted, and the lobby says why", async (t) => {
  const { site, a } = await midRound(t, { template: "hello" });
  await site.kill();
  fs.rmSync(`${site.folder}/games/rps`, { recursive: true });
  await site.start();
  await a.getByText("The match was cut short").waitFor();
  assert.match(await a.locator("#notice-detail").innerText(), /version/);
});

test("a player who picks another game is put back in their match, on its version", async (t) => {
  const { site, a, b, before } = await midRound(t, { template: "hello" });
  await site.publish({ ...FOR_PEOPLE, version: 2 });
  await a.evaluate(() => localStorage.removeItem("xworld:/:0:match"));
  await a.reload();
  await play(a, "hello");
  await a.getByText("Rock it is").waitFor({ state: "attached" });
  assert.equal(await a.locator("#match-version").innerText(), "v1");
  await press(b, "Scissors");
  await winsTheRound(a, before);
});

test("a second sign-in takes the match over, and the first is told", async (t) => {
  const { site, a, before } = await midRound(t);
  const profile = await newProfile(t, { storageState: await a.context().storageState() });
  assert.deepEqual(await place(await visit(t, site, { profile })), before);
  await a.getByText("You have continued in another window").waitFor();
});

test("a guest whom the server has forgotten becomes a new one", async (t) => {
  const page = await visit(t, await Site.open(t, FOR_PEOPLE));
  await page.evaluate(() => localStorage.setItem("xworld:/:0:token", "stale"));
  await play(page, "rps");
  await reach(page, "waiting");
  assert.notEqual(await page.evaluate(() => localStorage.getItem("xworld:/:0:token")), "stale");
});
