import assert from "node:assert/strict";
import { test } from "node:test";
import { newProfile, notice, pair, play, press, reach, until, visit } from "./support/browser.js";
import { Site } from "./support/site.js";

/** Hands its context to the test, and notes its other hooks. */
const PROBE = `
  export function onEnter(ctx) { Object.assign(globalThis, { ctx, calls: [] }); }
  export function onView() { calls.push("view"); }
  export function onUpdate() { calls.push("update"); }
  export function onExit() { calls.push("exit"); }`;

/** Starts a template's rules against the AI, with `script` as their presentation. */
async function present(t, template, script, files = {}) {
  const release = { template, aiFallbackSeconds: 0, files: { "client/main.js": script, ...files } };
  const profile = await newProfile(t, { hasEveryFrame: true });
  const page = await visit(t, await Site.open(t, release), { profile });
  await play(page, template);
  return page;
}

async function probe(t, template, files) {
  const page = await present(t, template, PROBE, files);
  await until(() => page.evaluate(() => globalThis.calls?.includes("update")));
  return page;
}

test("hello counts, and adds what is sent", async (t) => {
  const page = await visit(t, await Site.open(t, { template: "hello" }));
  await play(page, "hello");
  await page.getByText("Tick 3: 3").waitFor({ state: "attached" });
  await press(page, "Play again");
  await press(page, "Add 100");
  await page.getByText("Tick 3: 102").waitFor({ state: "attached" });
  await press(page, "Lobby");
  await reach(page, "idle");
});

for (const [kind, script] of Object.entries({
  "a relative import": `import "./other.js"; export function onEnter() {}`,
  "a package import": `import "pixi.js"; export function onEnter() {}`,
  "an import by URL": `export const onEnter = () => import(location + "games/rps/1/client/other.js");`,
})) {
  test(`${kind} fails, saying to bundle`, async (t) => {
    const page = await present(t, "rps", script, { "client/other.js": "globalThis.ran = true;" });
    assert.match(await notice(page), /client\/main.js imports another file.*bundle/);
    assert.equal(await page.evaluate(() => globalThis.ran), undefined);
  });
}

for (const [where, script] of Object.entries({
  "on loading": "fail();",
  "in onEnter": "export const onEnter = async () => fail();",
  "in onUpdate": "export function onEnter() {}; export const onUpdate = fail;",
  "in a timer": "export const onEnter = () => void setTimeout(fail);",
  "in a subscription":
    "export const onEnter = (ctx) => ctx.watch((v) => v, (_, old) => old && fail());",
  "in onExit": "export const onEnter = (ctx) => ctx.exit(); export const onExit = fail;",
})) {
  test(`an exception ${where} is shown, with its line`, async (t) => {
    const page = await present(
      t,
      "rps",
      `function fail() { throw new Error("<oops>"); }\n${script}`,
    );
    assert.match(await notice(page), /Error: <oops>\s+at .*client\/main.js:1:/);
  });
}

test("a send is answered as accepted, refused or malformed", async (t) => {
  const page = await probe(t, "rps");
  const [accepted, refused, malformed] = await page.evaluate(() =>
    Promise.all(["Rock", "Paper", "Lizard"].map((hand) => ctx.send(hand))),
  );
  assert.deepEqual(accepted, { accepted: true, reply: null });
  assert.deepEqual(refused, {
    accepted: false,
    code: "refused",
    reason: "wait for the next round",
  });
  assert.equal(malformed.code, "malformed");
  assert.match(malformed.reason, /Lizard/);
});

test("subscriptions hear of changes to what they select, and of no others", async (t) => {
  const release = { template: "rps", aiFallbackSeconds: null, files: { "client/main.js": PROBE } };
  const [a, b] = await pair(t, await Site.open(t, release), "rps");
  for (const page of [a, b]) await until(() => page.evaluate(() => "ctx" in globalThis));
  await a.evaluate(() => {
    globalThis.heard = { picks: [], rounds: [] };
    ctx.watch(
      ([game]) => game.picks[ctx.seat],
      (pick) => heard.picks.push(pick),
    );
    ctx.watchItems(([game]) => game.rounds, {
      added: (round) => heard.rounds.push(round[ctx.seat]),
    });
    return ctx.send("Paper");
  });
  await b.evaluate(() => ctx.send("Rock"));
  const heard = await until(() => a.evaluate(() => heard.rounds.length > 0 && heard));
  assert.deepEqual(heard, { picks: [null, "Paper", null], rounds: ["Paper"] });
});

test("a collection's removals and changes are reported, by key", async (t) => {
  const page = await probe(t, "arena");
  const { isLying, moved } = await page.evaluate(async () => {
    const next = (kind, select, key) =>
      new Promise((resolve) => ctx.watchItems(select, { key, [kind]: (_, key) => resolve(key) }));
    const lost = await next(
      "removed",
      (field) => field.pickups,
      (pickup) => pickup.id,
    );
    const isLying = ctx.view.pickups.some((pickup) => String(pickup.id) === lost);
    return { isLying, moved: await next("changed", (field) => ({ ...field.runners })) };
  });
  assert.equal(isLying, false);
  assert.match(moved, /^[0-3]$/);
});

test("without onEnd, the lobby shows the result", async (t) => {
  assert.match(await notice(await probe(t, "hello")), /Your match is over/);
});

test("exit frees the root, the assets, the listeners and the socket", async (t) => {
  const files = { "client/main.js": PROBE, "client/地图 1.txt": "a map" };
  const page = await visit(t, await Site.open(t, { template: "rps", aiFallbackSeconds: 0, files }));
  const opening = page.waitForEvent("websocket");
  await play(page, "rps");
  const socket = await opening;
  await until(() => page.evaluate(() => globalThis.calls?.includes("update")));
  const url = await page.evaluate(() => ctx.asset("地图 1.txt").url);
  const read = () =>
    page.evaluate(
      (url) =>
        fetch(url).then(
          (got) => got.text(),
          () => null,
        ),
      url,
    );
  assert.equal(await read(), "a map");

  await page.evaluate(() => ctx.exit());
  await until(() => socket.isClosed());
  assert.equal(await read(), null);
  const left = await page.evaluate(async () => ({
    calls: [calls[0], calls.at(-1)],
    isShown: ctx.root.isConnected,
    isAborted: ctx.signal.aborted,
    send: (await ctx.send("Rock")).code,
  }));
  assert.deepEqual(left, {
    calls: ["view", "exit"],
    isShown: false,
    isAborted: true,
    send: "unsent",
  });
});

test("others move between the server's updates", async (t) => {
  const page = await probe(t, "arena");
  await until(() => page.evaluate(() => ctx.view.playing));
  const { smooth, stepped } = await page.evaluate(async () => {
    const places = (field) => field.runners.map(({ at }) => at);
    const seen = { smooth: new Set(), stepped: new Set() };
    while (seen.stepped.size < 20) {
      await new Promise(requestAnimationFrame);
      seen.smooth.add(JSON.stringify(ctx.smooth(places)));
      seen.stepped.add(JSON.stringify(places(ctx.view)));
    }
    return { smooth: [...seen.smooth], stepped: [...seen.stepped] };
  });
  // The server's places are whole numbers.
  assert(smooth.filter((places) => places.includes(".")).length > stepped.length / 2, `${smooth}`);
});
