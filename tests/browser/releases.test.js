import assert from "node:assert/strict";
import { test } from "node:test";
import { FRAMEWORK_VERSION } from "../../xworld-host/web/client/release.js";
import { INSECURE_HOST, newProfile, notice, play, reach, visit } from "./support/browser.js";
import { FOR_PEOPLE, Site } from "./support/site.js";

for (const file of [
  "client/game.wasm",
  "client/main.js",
  "game.json",
  "files.txt",
  "files.txt.sig",
]) {
  test(`a tampered ${file} is refused by name`, async (t) => {
    const site = await Site.open(t, FOR_PEOPLE);
    const [page, sockets] = [await visit(t, site), []];
    page.on("websocket", (socket) => sockets.push(socket));
    // The server checks its own files, so they are changed on the way.
    const isSignature = file === "files.txt.sig";
    await page.route(isSignature ? "**/versions/1" : `**/${site.hashOf(file)}`, async (route) => {
      const body = await (await route.fetch()).body();
      const at = isSignature ? body.indexOf('"signature":"') + 20 : 20;
      body.write(body.toString("latin1", at, at + 1) === "0" ? "1" : "0", at);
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
  await page.route("**/rps/**", (route) =>
    route.continue({ url: route.request().url().replace("/rps/", "/hello/") }),
  );
  await play(page, "rps");
  assert.match(await notice(page), /game.json belongs to another game or version/);
});

test("a client that is older than the game asks for says to update", async (t) => {
  const site = await Site.open(t, FOR_PEOPLE);
  const { frameworkVersion } = await (await fetch(`${site.url}api/games`)).json();
  assert.equal(FRAMEWORK_VERSION, frameworkVersion);
  const page = await (await newProfile(t)).newPage();
  await page.route("**/client/release.js", async (route) => {
    const response = await route.fetch();
    const body = (await response.text()).replace(`"${FRAMEWORK_VERSION}"`, '"0.0.9"');
    await route.fulfill({ response, body });
  });
  await page.goto(site.url);
  await play(page, "rps");
  assert.match(await notice(page), /reload/i);
});

test("a game.json with a BOM and other letter case is read", async (t) => {
  const respell = (json) => `\ufeff${json.replace(/"\w+":/g, (name) => name.toUpperCase())}\r\n`;
  const page = await visit(t, await Site.open(t, { ...FOR_PEOPLE, respell }));
  await play(page, "rps");
  await page.getByRole("heading", { name: "Rock Paper Scissors" }).waitFor();
  await page.getByText("1 of 2 found").waitFor();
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
