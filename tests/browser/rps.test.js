import assert from "node:assert/strict";
import { test } from "node:test";
import {
  announces,
  notice,
  pair,
  place,
  play,
  press,
  reach,
  shows,
  visit,
} from "./support/browser.js";
import { FOR_PEOPLE, Site } from "./support/site.js";

test("two tabs play each other to a result, and then again", async (t) => {
  const [a, b] = await pair(t, await Site.open(t, FOR_PEOPLE), "rps");
  const first = await place(a);
  assert.equal((await place(b)).match, first.match);

  await press(a, "Rock");
  await announces(b, "Left has picked");
  await press(b, "Scissors");
  await shows(b, { phase: "picking", score: "0-1" });
  await b.keyboard.press("r");
  await press(a, "Paper");
  await shows(a, { phase: "over", score: "2-0" });
  await a.getByText("You win!").waitFor({ state: "attached" });
  await b.getByText("You lose").waitFor({ state: "attached" });

  await press(a, "Play again");
  await reach(a, "waiting");
  await press(b, "Play again");
  await shows(a, { phase: "picking", score: "0-0" });
  assert.notEqual((await place(a)).match, first.match);
});

test("a lone page gets the AI after a countdown", async (t) => {
  const page = await visit(t, await Site.open(t, { template: "rps", aiFallbackSeconds: 2 }));
  await play(page, "rps");
  await page.getByText("1 of 2 found").waitFor();
  await page.getByText(/The AI fills the empty seats in [12] s/).waitFor();
  await announces(page, "AI has picked");
  await press(page, "Rock");
  await page.getByText("Round 2").waitFor({ state: "attached" });
});

test("names are shown as typed", async (t) => {
  const name = "<img src=x onerror=alert(1)>";
  const [a, b] = await pair(t, await Site.open(t, FOR_PEOPLE), "rps", [name, "Right"]);
  await press(b, "Rock");
  await announces(b, `Waiting for ${name}`);
  for (const page of [a, b]) assert.equal(await page.locator('img[src="x"]').count(), 0);
});

test("a player who leaves loses, and can play another game at once", async (t) => {
  const site = await Site.open(t, { ...FOR_PEOPLE, whenAbsent: "forfeit" }, { template: "hello" });
  const [a, b] = await pair(t, site, "rps");
  await press(a, "Leave");
  await press(a, "Leave match");
  await play(a, "hello");
  await a.getByText("Tick 3: 3").waitFor({ state: "attached" });
  await announces(b, "You win! Left left");
});

test("a player who cancels is not matched", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const [a, b] = [await visit(t, site), await visit(t, site)];
  await play(a, "rps");
  await reach(a, "waiting");
  await press(a, "Cancel");
  await play(b, "rps");
  await b.getByText("1 of 2 found").waitFor();
  await reach(a, "idle");
});

test("a match that ends while the page is away is reported in the lobby", async (t) => {
  const site = await Site.open(t, { ...FOR_PEOPLE, whenAbsent: "forfeit" });
  const [a, b] = await pair(t, site, "rps");
  await a.goto("about:blank");
  await press(b, "Leave");
  await press(b, "Leave match");
  await a.goto(site.url);
  assert.match(await notice(a), /you won/);
});
