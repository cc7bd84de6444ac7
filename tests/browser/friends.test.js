import assert from "node:assert/strict";
import { test } from "node:test";
import {
  announces,
  newProfile,
  notice,
  pair,
  place,
  press,
  reach,
  shows,
  visit,
} from "./support/browser.js";
import { enterCode, friend, host, seat, seated, start } from "./support/room.js";
import { FOR_PEOPLE, Site } from "./support/site.js";

const MARKUP = "<img src=x onerror=alert(1)>";

const cells = (page) => page.locator("#records tbody tr").allInnerTexts();

/** Plays the round of rps in which `winner` is ahead by `lead`. */
async function round(winner, loser, lead) {
  await shows(winner, { phase: "picking", score: `${lead}-0` });
  await shows(loser, { phase: "picking", score: `0-${lead}` });
  await press(winner, "Rock");
  await press(loser, "Scissors");
}

test("a friend comes by link, plays through a cut and a reload, has a rematch and is ranked", async (t) => {
  const site = await Site.open(t, { ...FOR_PEOPLE, whenAbsent: "forfeit" });
  const profile = await newProfile(t, { permissions: ["clipboard-read", "clipboard-write"] });
  const ann = await visit(t, site, { profile, name: "Ann" });
  const code = await host(ann, "rps");
  await press(ann, "Copy link");
  await ann.getByRole("button", { name: "Copied" }).waitFor();

  const bob = await visit(t, { url: await ann.evaluate(() => navigator.clipboard.readText()) });
  const markup = [];
  for (const page of [ann, bob]) {
    page.on("request", (request) => request.url().endsWith("/x") && markup.push(request.url()));
  }
  await bob.getByText("You are invited to Rock Paper Scissors").waitFor();
  await bob.getByRole("dialog").getByRole("textbox").fill(MARKUP);
  await press(bob, "Join room");
  for (const page of [ann, bob]) await seated(page, "Ann", MARKUP);
  assert.equal(bob.url(), site.url);
  await start(ann, bob);
  const first = await place(bob);

  await press(bob, "Rock");
  await announces(ann, `${MARKUP} has picked`);
  site.proxy.cut();
  await ann.getByText("Reconnecting").waitFor();
  await press(ann, "Scissors");
  site.proxy.mend();
  await shows(bob, { score: "1-0" });
  await bob.reload();
  assert.deepEqual(await place(bob), first);
  await round(bob, ann, 1);
  await announces(bob, "You win!");

  await press(bob, "Rematch");
  await bob.getByText("The rematch starts when everyone has accepted").waitFor();
  await ann.getByText(`${MARKUP} wants a rematch`).waitFor();
  await press(ann, "Accept");
  await shows(bob, { phase: "picking", score: "0-0" });
  assert.notEqual((await place(bob)).match, first.match);
  await press(ann, "Leave");
  await press(ann, "Leave match");
  await seat(ann, 1).getByText(MARKUP).waitFor();
  await press(bob, "Back to room");
  await seated(bob, "Ann", MARKUP);
  assert.equal(await bob.locator("#room-code").innerText(), code);

  await press(ann, "Leaderboard");
  await ann.getByText("You are ranked 2 of 2").waitFor();
  const [top, second] = await cells(ann);
  assert(top.startsWith(`1\t${MARKUP}\t1`), top);
  assert.match(second, /^2\tAnn\t\d{3}\t/);
  await press(ann, "Close");
  await press(ann, "Leave room");
  await seated(bob, "-", MARKUP);
  await press(ann, "My matches");
  const oldest = ann.locator("#records li").filter({ hasText: "Lost" });
  assert.equal(await oldest.locator("div p").innerText(), `Ann vs ${MARKUP}`);
  assert.match(await oldest.locator(".rating").innerText(), /^-\d+\s+1000 → \d{3}$/);
  assert.deepEqual(markup, []);
});

test("a wrong code is refused, a pasted link is taken, and a full room says so", async (t) => {
  const [site, profile] = [await Site.open(t, FOR_PEOPLE), await newProfile(t)];
  const ann = await visit(t, site, { profile, name: "Ann" });
  const code = await host(ann, "rps");
  const bob = await visit(t, site, { profile, name: "Bob" });
  for (const wrong of ["AAAAAA", "..", "a/b?c"]) {
    await enterCode(bob, wrong);
    assert.match(await notice(bob), /No room has that code/);
  }
  await enterCode(bob, `Come and play! ${site.url}?room=${code.toLowerCase()}。`);
  await seated(ann, "Ann", "Bob");

  const cy = await visit(t, site, { profile, suffix: "?room=AAAAAA" });
  assert.match(await notice(cy), /No room has that code/);
  await enterCode(cy, code);
  await cy.getByText("The room does not have enough seats").waitFor();
  await reach(cy, "idle");
});

test("friends who wait keep their seats through a reload, a cut and a release", async (t) => {
  const [site, profile] = [await Site.open(t, FOR_PEOPLE), await newProfile(t)];
  const ann = await visit(t, site, { profile, name: "Ann" });
  const bob = await friend(t, site, await host(ann, "rps"), { profile, name: "Bob" });
  await ann.reload();
  await seat(ann, 0).getByText("Owner").waitFor();
  site.proxy.cut();
  await press(bob, "I'm ready");
  site.proxy.mend();
  await ann.getByText("Everyone is ready").waitFor();

  // One of them is there for the release, and the other comes back to it.
  await bob.goto("about:blank");
  await seat(ann, 1).getByText("Away").waitFor();
  const script = `export const onEnter = (ctx) => ctx.root.append("The second version");`;
  await site.publish({ ...FOR_PEOPLE, version: 2, files: { "client/main.js": script } });
  assert.match(await notice(ann), /updated to v2/);
  await bob.goto(site.url);
  await start(ann, bob);
  for (const page of [ann, bob]) await page.getByText("The second version").waitFor();

  await press(ann, "Leave");
  await press(ann, "Leave match");
  await reach(ann, "gathering");
  await site.kill();
  await site.start();
  await ann.getByText("You are no longer in that waiting room").waitFor();
});

test("strangers' rematch can be declined, and asked for after all on a new version", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const [a, b] = await pair(t, site, "rps");
  for (const lead of [0, 1]) await round(a, b, lead);
  await press(a, "Rematch");
  await a.getByText("Invited", { exact: true }).waitFor();
  await press(b, "Decline");
  await a.getByText("Free seat").waitFor();
  await b.getByText("wants a rematch").waitFor({ state: "hidden" });

  await site.publish({ ...FOR_PEOPLE, version: 2 });
  assert.match(await notice(a), /updated to v2/);
  await press(b, "Rematch");
  await press(a, "Accept");
  await shows(b, { phase: "picking", score: "0-0" });
  assert.equal(await b.locator("#match-version").innerText(), "v2");
});
