import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { notice, play, press, reach, until, visit } from "./support/browser.js";
import { TcpProxy } from "./support/proxy.js";
import { FOR_PEOPLE, Site } from "./support/site.js";

const MIB = 1 << 20;
/** For requests, headers and answers. */
const A_FEW_KB = 5000;

/** The hashes of the files that the page asks for from now on, in a list that grows. */
function downloads(page) {
  const hashes = [];
  page.on("request", (request) => hashes.push(...(request.url().match(/[0-9a-f]{64}$/) ?? [])));
  return hashes;
}

/** A release whose match starts at once, and shows `text`. */
function showing(version, text) {
  const script = `export const onEnter = (ctx) => ctx.root.append(${JSON.stringify(text)});`;
  return { template: "rps", version, aiFallbackSeconds: 0, files: { "client/main.js": script } };
}

async function queueAndCancel(page) {
  await play(page, "rps");
  await reach(page, "waiting");
  await press(page, "Cancel");
}

function awaitOffer(site, version) {
  const offered = async () => (await (await fetch(`${site.url}api/games`)).json()).games[0].version;
  return until(async () => (await offered()) === version);
}

test("a version that is published during the wait is picked up, fetching what changed", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const page = await visit(t, site);
  await play(page, "rps");
  await reach(page, "waiting");
  const [fetched, loadedAt] = [downloads(page), await page.evaluate(() => performance.timeOrigin)];

  await site.publish(showing(2, "The second version"));
  await page.getByText("The second version").waitFor();
  const changed = ["files.txt", "game.json", "client/main.js"].map((file) => site.hashOf(file, 2));
  assert.deepEqual(fetched, changed);
  assert.equal(await page.evaluate(() => performance.timeOrigin), loadedAt);
});

test("one changed file among five hundred is all that comes down", async (t) => {
  const assets = Array.from({ length: 499 }, (_, n) => [`client/${n}.bin`, randomBytes(100_200)]);
  const release = (version) => {
    const files = Object.fromEntries([...assets, ["client/地图 1.png", randomBytes(10_000)]]);
    return { ...FOR_PEOPLE, version, files };
  };
  const site = await Site.open(t, release(1));
  const page = await visit(t, site);
  const traffic = async () => {
    site.proxy.bytesDown = 0;
    await queueAndCancel(page);
    return site.proxy.bytesDown;
  };
  assert((await traffic()) > 50_000_000);

  await site.publish(release(2));
  await awaitOffer(site, 2);
  await page.reload();
  await page.locator(".play").waitFor();
  const [changed, list] = [await traffic(), fs.statSync(`${site.folder}/games/rps/2/files.txt`)];
  t.diagnostic(`with a list of ${list.size} bytes, ${changed} came down`);
  assert(changed < 10_000 + list.size + A_FEW_KB);

  await page.reload();
  const fetched = downloads(page);
  await queueAndCancel(page);
  assert.deepEqual(fetched, []);
});

test("a warm cache follows a rollback, and the number is not used again", async (t) => {
  const site = await Site.open(t, showing(28, "Release 28"));
  const page = await visit(t, site);
  const settlesOn = async (version) => {
    await awaitOffer(site, version);
    await play(page, "rps");
    await page.getByText(`Release ${version}`).waitFor();
    await press(page, "Leave");
    await press(page, "Leave match");
  };
  await settlesOn(28);
  await site.publish(showing(29, "Release 29"));
  await settlesOn(29);
  await site.command("rollback", "rps");
  await assert.rejects(site.publish(showing(29, "Other bytes")), /with other contents/);
  await settlesOn(28);
  await site.publish(showing(30, "Release 30"));
  await settlesOn(30);
});

test("a download goes on from where a closed page left it", async (t) => {
  const site = await Site.open(t, {
    ...FOR_PEOPLE,
    files: { "client/map.bin": randomBytes(8 * MIB) },
  });
  const page = await visit(t, site);
  site.proxy.mostBytesDown = 7.5 * MIB;
  await play(page, "rps");
  const sixthPiece = `/${site.hashOf("client/map.bin")}/5/${MIB}`;
  await until(() => page.evaluate(async (key) => !!(await caches.match(key)), sixthPiece));
  await page.close();

  site.proxy.cut();
  site.proxy.mend();
  Object.assign(site.proxy, { bytesDown: 0, mostBytesDown: Infinity });
  await queueAndCancel(await visit(t, site, { profile: page.context() }));
  assert(site.proxy.bytesDown < 2.5 * MIB, `${site.proxy.bytesDown}`);
});

test("a stale file is tried four times, named and never run, and the old version stays whole", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const page = await visit(t, site);
  await queueAndCancel(page);
  const [fresh, stale] = ["globalThis.isFresh = true;", "globalThis.isStale = true;"];
  await site.publish({ ...FOR_PEOPLE, version: 2, files: { "client/main.js": fresh } });
  await awaitOffer(site, 2);
  const [hash, fetched] = [site.hashOf("client/main.js", 2), downloads(page)];
  await page.route(`**/${hash}`, (route) => route.fulfill({ body: stale }));
  await play(page, "rps");
  assert.match(await notice(page), /refused: client\/main.js/);
  assert.equal(fetched.filter((each) => each === hash).length, 4);
  assert.equal(await page.evaluate(() => globalThis.isStale), undefined);

  await site.command("rollback", "rps");
  await awaitOffer(site, 1);
  fetched.length = 0;
  await queueAndCancel(page);
  assert.deepEqual(fetched, []);
});

test("files come from the CDN, and from the server when its copy is stale", async (t) => {
  const cdn = new TcpProxy();
  t.after(() => cdn.close());
  const base = `http://127.0.0.1:${await cdn.listen()}`;
  const files = { "client/map.bin": randomBytes(MIB) };
  const site = await Site.openWith(t, ["--cdn", base], { ...FOR_PEOPLE, files });
  cdn.target = site.proxy.target;
  const [page, script] = [await visit(t, site), `files/rps/${site.hashOf("client/main.js")}`];
  await page.route(`${base}/${script}`, (route) => route.fulfill({ body: "stale" }));
  const fromServer = [];
  page.on("request", (request) => {
    if (request.url().startsWith(`${site.url}files/`)) fromServer.push(request.url());
  });
  await queueAndCancel(page);
  assert(cdn.bytesDown > MIB);
  assert.deepEqual(fromServer, [site.url + script]);
});

test("a damaged file in the cache is downloaded again, and no other", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const [page, hash] = [await visit(t, site), site.hashOf("client/main.js")];
  await queueAndCancel(page);
  await page.evaluate(async (hash) => {
    const cache = await caches.open("xworld-files");
    const key = (await cache.keys()).find((key) => key.url.includes(hash));
    const text = await (await cache.match(key)).text();
    await cache.put(key, new Response(text.replace("onEnter", "onExtra")));
  }, hash);
  const fetched = downloads(page);
  await queueAndCancel(page);
  assert.deepEqual(fetched, [hash]);
});

test("the cache drops its oldest files to stay within its limit", async (t) => {
  const page = await visit(t, await Site.open(t, FOR_PEOPLE));
  // A key states its piece's size.
  const [older, newer] = ["older", "newer"].map((hash) => `/${hash}/0/${200 * MIB}`);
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
