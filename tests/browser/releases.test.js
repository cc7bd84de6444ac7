import assert from "node:assert/strict";
import { test } from "node:test";
import { INSECURE_HOST, notice, play, press, reach, until, visit } from "./support/browser.js";
import { FOR_PEOPLE, Site } from "./support/site.js";

/** The paths of the client files that the page asks for from now on, in a list that grows. */
function downloads(page) {
  const paths = [];
  page.on("request", (request) => {
    if (request.resourceType() === "fetch")
      paths.push(...(request.url().match(/client\/.*/) ?? []));
  });
  return paths;
}

for (const file of [
  "client/game.wasm",
  "client/main.js",
  "game.json",
  "files.txt",
  "files.txt.sig",
]) {
  test(`a tampered ${file} is refused by name`, async (t) => {
    const page = await visit(t, await Site.open(t, FOR_PEOPLE));
    const sockets = [];
    page.on("websocket", (socket) => sockets.push(socket));
    // The server checks its own files, so they are changed on the way.
    await page.route(`**/${file}`, async (route) => {
      const body = await (await route.fetch()).body();
      body[20] ^= 1;
      await route.fulfill({ body });
    });
    await play(page, "rps");
    assert.match(await notice(page), new RegExp(`refused: ${file}`));
    assert.deepEqual(sockets, []);

    await page.unrouteAll();
    await play(page, "rps");
    await reach(page, "waiting");
  });
}

test("another game's signed release is refused", async (t) => {
  const page = await visit(t, await Site.open(t, FOR_PEOPLE, { template: "hello" }));
  await page.route("**/games/rps/**", (route) =>
    route.continue({ url: route.request().url().replace("/rps/", "/hello/") }),
  );
  await play(page, "rps");
  assert.match(await notice(page), /game.json belongs to another game or version/);
});

test("a game.json with a BOM and other letter case is read", async (t) => {
  const respell = (json) => `\ufeff${json.replace(/"\w+":/g, (name) => name.toUpperCase())}\r\n`;
  const page = await visit(t, await Site.open(t, { ...FOR_PEOPLE, respell }));
  await play(page, "rps");
  await page.getByRole("heading", { name: "Rock Paper Scissors" }).waitFor();
  await page.getByText("1 of 2 found").waitFor();
});

test("a version that is published during the wait is picked up, fetching what changed", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const page = await visit(t, site);
  await play(page, "rps");
  await reach(page, "waiting");
  const [fetched, loadedAt] = [downloads(page), await page.evaluate(() => performance.timeOrigin)];

  const script = `export const onEnter = (ctx) => ctx.root.append("The second version");`;
  const files = { "client/main.js": script };
  await site.publish({ template: "rps", version: 2, aiFallbackSeconds: 0, files });
  await page.getByText("The second version").waitFor();
  assert.deepEqual(fetched, ["client/main.js"]);
  assert.equal(await page.evaluate(() => performance.timeOrigin), loadedAt);
});

test("a damaged file in the cache is downloaded again, and no other", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const page = await visit(t, site);
  await play(page, "rps");
  await reach(page, "waiting");
  await press(page, "Cancel");
  await page.evaluate(async () => {
    const cache = await caches.open("xworld-files");
    for (const key of await cache.keys()) {
      const text = await (await cache.match(key)).text();
      if (text.includes("function onEnter")) await cache.put(key, new Response("throw 1"));
    }
  });
  const fetched = downloads(page);
  await play(page, "rps");
  await reach(page, "waiting");
  assert.deepEqual(fetched, ["client/main.js"]);
});

test("the cache drops its oldest files to stay within its limit", async (t) => {
  const page = await visit(t, await Site.open(t, FOR_PEOPLE));
  // A key states its file's size.
  const [older, newer] = ["older", "newer"].map((hash) => `/${hash}/${200 << 20}`);
  const isCached = (key) => page.evaluate(async (key) => !!(await caches.match(key)), key);
  for (const key of [older, newer]) {
    await page.evaluate(
      async (key) => (await caches.open("xworld-files")).put(key, new Response()),
      key,
    );
  }
  await play(page, "rps");
  await until(async () => !(await isCached(older)));
  await reach(page, "waiting");
  assert(await isCached(newer));
});

test("a game's title and description are shown as text", async (t) => {
  const [title, description] = ["<b>Bold</b>", "<img src=x>"];
  const page = await visit(t, await Site.open(t, { ...FOR_PEOPLE, title, description }));
  assert.equal(await page.locator("#games h2").innerText(), title);
  assert.equal(await page.locator("#games .description").innerText(), description);
});

test("plain HTTP off loopback says that it needs TLS", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const page = await visit(t, { url: site.url.replace("127.0.0.1", INSECURE_HOST) });
  assert.match(await notice(page), /needs TLS/);
});
