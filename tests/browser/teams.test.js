import assert from "node:assert/strict";
import { test } from "node:test";
import { newProfile, notice, play, press, reach, shows, visit } from "./support/browser.js";
import { enterCode, friend, host, seat, seated, start } from "./support/room.js";
import { Site } from "./support/site.js";

const HUDDLE = { template: "huddle", aiFallbackSeconds: null };

const choose = (page, name, label) => page.getByRole("combobox", { name }).selectOption({ label });

async function lineUp(page) {
  await page.locator("#stage li").first().waitFor();
  return page.locator("#stage li").allInnerTexts();
}

/** Ann's waiting room, with Bob in it. */
async function gathered(t, mode) {
  const [site, profile] = [await Site.open(t, HUDDLE), await newProfile(t)];
  const ann = await visit(t, site, { profile, name: "Ann" });
  const code = await host(ann, "huddle", mode);
  const bob = await friend(t, site, code, { profile, name: "Bob" });
  return { site, profile, code, ann, bob };
}

test("the owner sets the mode, options, seats and AIs, and the game gets them", async (t) => {
  const { site, profile, code, ann, bob } = await gathered(t, "duel");
  assert(await bob.getByRole("combobox", { name: "Rounds" }).isDisabled());
  await choose(ann, "Mode", "Two on two");
  await seated(bob, "Ann", "Bob", "-", "-");
  await choose(ann, "Rounds", "5");
  await choose(ann, "Jokers", "On");

  const cy = await friend(t, site, code, { profile, name: "Cy" });
  await choose(ann, "Mode", "Duel");
  assert.match(await notice(ann), /not have enough seats/);
  assert.equal(await ann.getByRole("combobox", { name: "Mode" }).inputValue(), "teams");
  await ann.getByText("your party must fit on one team").waitFor();
  await press(ann, "Remove Cy");
  assert.match(await notice(cy), /has removed you/);
  await enterCode(cy, code);
  await cy.locator('body[data-phase="idle"] #notice').getByText("has removed you").waitFor();

  await seat(bob, 3).getByRole("button", { name: "Sit here" }).click();
  await seated(ann, "Ann", "-", "-", "Bob");
  await press(ann, "Move Ann");
  await press(ann, "Swap with Bob");
  await seated(bob, "Bob", "-", "-", "Ann");
  assert(await ann.getByRole("button", { name: "Start" }).isDisabled());
  for (const index of [1, 2])
    await seat(ann, index).getByRole("button", { name: "Add AI" }).click();
  await start(ann, bob);
  assert.deepEqual(await lineUp(bob), ["Bob on 0", "AI on 0", "AI on 1", "Ann on 1"]);
  await shows(bob, { mode: "teams", language: "en" });
  assert.equal(await bob.locator("#stage output").innerText(), '{"jokers":true,"rounds":5}');

  await press(bob, "End");
  assert.match(await notice(bob), /you won/);
  await seated(ann, "Bob", "AI", "AI", "Ann");
});

test("a party queues as one team, and is back together afterwards", async (t) => {
  const { site, profile, ann, bob } = await gathered(t, "teams");
  await press(bob, "I'm ready");
  await press(ann, "Find opponents");
  await bob.getByText("2 of 4 found").waitFor();
  await press(bob, "Stop looking");
  await press(ann, "Find opponents");
  for (const name of ["Cy", "Di"]) {
    const page = await visit(t, site, { profile, name });
    await choose(page, "Mode", "Two on two");
    await play(page, "huddle");
    if (name === "Cy") await page.getByText("3 of 4 found").waitFor();
  }
  const teams = Object.fromEntries((await lineUp(ann)).map((line) => line.split(" on ")));
  assert(
    teams.Ann === teams.Bob && teams.Cy === teams.Di && teams.Ann !== teams.Cy,
    `${Object.entries(teams)}`,
  );

  // This one is away at the end, and hears the result in the room.
  await bob.goto("about:blank");
  await press(ann, "End");
  await seat(ann, 2).getByText("Away").waitFor();
  await bob.goto(site.url);
  assert.match(await notice(bob), /you won/);
  await seated(bob, "Ann", "-", "Bob", "-");
});

test("a late joiner comes in by the room's code, and the presentation hears of it", async (t) => {
  const { site, profile, code, ann, bob } = await gathered(t, "open");
  await start(ann, bob);
  const cy = await visit(t, site, { profile, name: "Cy" });
  await enterCode(cy, code);
  await ann.locator("#stage li").getByText("Cy").waitFor();
  assert.deepEqual(await lineUp(cy), ["Ann", "Bob", "Cy"]);
  await press(cy, "End");
  await reach(cy, "gathering");
  await seated(ann, "Ann", "Bob", "Cy", "-");
});
