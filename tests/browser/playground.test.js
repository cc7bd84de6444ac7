// The tutorial's game under `xworld dev`. The tests share its build, and each starts a new match.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import http from "node:http";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { Author } from "./support/author.js";
import { newProfile, play, press, until, visit } from "./support/browser.js";
import { env, FOR_PEOPLE, REPOSITORY, Site } from "./support/site.js";

const FIRST_BUILD_MS = 280_000;
const BUILD_MS = 90_000;
const SEATS = ["Seat 0", "Seat 1", "Spectator"];

const author = await Author.ofTutorial();
// So that no turn runs out during a build on a slow machine.
author.edit("src/lib.rs", "from_secs(30)", "from_secs(300)");
const { url, lanUrl } = await author.startDev("--lan", "127.0.0.1");
after(() => author.stopDev());

const pane = (page, name) => page.getByRole("region", { name });
const seat = (page, name) => pane(page, name).frameLocator("iframe");
const state = (page) => page.locator("#state").innerText();
const matchOf = (page) => page.locator("body").getAttribute("data-match");

async function everySeatShows(page, text, names = SEATS) {
  for (const name of names) await seat(page, name).getByText(text).waitFor({ timeout: BUILD_MS });
}

/** A new match between two people. */
async function open(t) {
  const page = await (await newProfile(t, { viewport: { width: 1280, height: 720 } })).newPage();
  await page.goto(url);
  await page.getByText(/Up to date|failed/).waitFor({ timeout: FIRST_BUILD_MS });
  assert.equal(await page.locator("#errors").innerText(), "");
  await pane(page, "Seat 1").getByLabel("AI").uncheck();
  const before = await matchOf(page);
  await press(page, "New match");
  await until(async () => (await matchOf(page)) !== before);
  if (await page.getByRole("button", { name: "Resume" }).isVisible()) await press(page, "Resume");
  await page.reload();
  await everySeatShows(page, "0 : 0");
  return page;
}

async function surface(page, number) {
  await press(seat(page, `Seat ${number}`), "Surface");
  await until(async () => (await state(page)).includes(`turn: ${1 - number}`));
}

test("a saved rule, table or presentation reaches every seat in the same match", async (t) => {
  const page = await open(t);
  await surface(page, 0);
  const [match, before] = [await matchOf(page), await state(page)];
  assert.match(before, /sea: \["\w+"/);

  author.edit("src/lib.rs", "GOAL: u32 = 30", "GOAL: u32 = 45");
  await everySeatShows(page, "first to 45");
  author.edit("client/main.js", '"Nothing yet"', '"Empty hands: " + names.get("pearl")');
  await everySeatShows(page, "Empty hands: A pearl (3)");
  author.edit("tables/finds.csv", "A pearl,3", "A pearl,4");
  await everySeatShows(page, "A pearl (4)");
  assert.deepEqual([await matchOf(page), await state(page)], [match, before]);
  await surface(page, 1);
});

test("errors show in the page while the last good build runs", async (t) => {
  const page = await open(t);
  const [match, errors] = [await matchOf(page), page.locator("#errors")];
  for (const [file, good, bad, said] of [
    [
      "tables/finds.csv",
      "crown,8",
      "crown,<b>",
      "`tables/finds.csv`, row 4, column C: for `gold`, `<b>` is",
    ],
    ["src/lib.rs", "goal: GOAL", "goal: GAOL", "cannot find value `GAOL`"],
  ]) {
    author.edit(file, good, bad);
    await errors.getByText(said).waitFor({ timeout: BUILD_MS });
    await surface(page, 0);
    await surface(page, 1);
    author.edit(file, bad, good);
    await errors.waitFor({ state: "hidden", timeout: BUILD_MS });
  }
  author.edit("client/main.js", "ctx = context;", "ctx = contest;");
  await everySeatShows(page, "contest is not defined");
  author.edit("client/main.js", "ctx = contest;", "ctx = context;");
  await everySeatShows(page, "0 : 0");
  assert.equal(await matchOf(page), match);
});

test("a panic waits for its fix, and a state that no longer fits starts a new match", async (t) => {
  const page = await open(t);
  const [match, good] = [await matchOf(page), "self.banks[seat] += gold"];
  const bad = "let _ = std::time::Instant::now(); self.banks[9] += gold";
  author.edit("src/lib.rs", good, bad);
  await page
    .locator("#warnings")
    .getByText(/src\/lib.rs:\d+: the system clock/)
    .waitFor({ timeout: BUILD_MS });
  await page.reload();
  await press(seat(page, "Seat 0"), "Surface");
  await page
    .locator("#fault")
    .getByText(/panicked at src\/lib.rs:\d+: index out of bounds/)
    .waitFor();
  author.edit("src/lib.rs", bad, good);
  await page.locator("#fault").waitFor({ state: "hidden", timeout: BUILD_MS });
  await page.reload();
  await surface(page, 0);
  assert.equal(await matchOf(page), match);

  author.edit("src/lib.rs", /\bsea\b/g, "ocean");
  await page.getByText("starts a new match: its state does not fit").waitFor({ timeout: BUILD_MS });
  assert.notEqual(await matchOf(page), match);
});

test("a match is paused, stepped, rewound and played on another way", async (t) => {
  const page = await open(t);
  const position = (text) => page.locator("#position").getByText(text).waitFor();
  const start = await state(page);
  await surface(page, 0);
  await position('step 1 of 1 · seat 0 sent "Surface"');
  const second = await state(page);
  await press(page, "Pause");
  await press(page, "Step");
  await position(/^3\d\d\.\d\d s · step 2 of 2 · time passed/);
  await page.getByRole("slider").fill("0");
  await position("0.00 s · step 0 of 2 · start");
  assert.equal(await state(page), start);
  await press(page, "Step");
  await position("step 1 of 2");
  assert.equal(await state(page), second);
  await press(page, "Back");
  await position("step 0 of 2");
  await page.reload();
  await seat(page, "Seat 1")
    .getByRole("button", { name: "Dive" })
    .evaluate((button) => button.onclick());
  await page.getByText("Seat 1 was refused: it is not your turn").waitFor();
  await position("step 0 of 2");
  await press(seat(page, "Seat 0"), "Dive");
  await position('step 1 of 1 · seat 0 sent "Dive"');

  await pane(page, "Seat 1").getByLabel("View").check();
  const view = await until(() => pane(page, "Seat 1").locator("pre").innerText());
  assert.match(view, /goal: \d+/);
  assert.doesNotMatch(view, /sea:|ocean:/);
});

test("a seat is slowed, cut off and mended, and the AI plays a match out", async (t) => {
  const page = await open(t);
  const first = pane(page, "Seat 0");
  await first.getByLabel("Added round trip").fill("600");
  const sentAt = performance.now();
  await surface(page, 0);
  // Only a lower bound, which no slow machine can break.
  assert(performance.now() - sentAt >= 300);
  await first.getByLabel("Added round trip").fill("0");

  await first.getByLabel("Cut").check();
  await first.getByText("away").waitFor();
  await everySeatShows(page, "Reconnecting", ["Seat 0"]);
  await surface(page, 1);
  await first.getByLabel("Cut").uncheck();
  await surface(page, 0);

  await until(async () => {
    await seat(page, "Seat 1").getByRole("button", { name: "Dive" }).dispatchEvent("click");
    return /seat 1 lost \d+ gold/.test(await page.locator("#log").innerText());
  });
  await everySeatShows(page, "A shark got Seat 1");

  for (const name of ["Seat 0", "Seat 1"]) await pane(page, name).getByLabel("AI").check();
  await press(page, "Pause");
  await until(() =>
    page.evaluate(() => {
      for (let count = 0; count < 10; count++) document.querySelector("#step").click();
      return document.querySelector("#step").disabled;
    }),
  );
  await everySeatShows(page, "The match is over");
  await press(page, "Back");
  await first.getByLabel("AI").uncheck();
});

test("a phone takes a seat over TLS, by the address in the QR code", async (t) => {
  const page = await open(t);
  await pane(page, "Seat 1").getByLabel("AI").check();
  await press(page, "Phones");
  await page.getByText(lanUrl).waitFor();
  assert(
    await page
      .getByAltText("QR code")
      .evaluate((image) => image.decode().then(() => image.naturalWidth)),
  );
  await page.keyboard.press("Escape");

  const profile = await newProfile(t, { ignoreHTTPSErrors: true });
  const phone = await visit(t, { url: lanUrl }, { profile });
  await press(phone, "Play seat 1");
  await until(async () => !(await pane(page, "Seat 1").getByLabel("AI").isChecked()));
  await surface(page, 0);
  await press(phone, "Surface");
  await until(async () => (await state(page)).includes("turn: 0"));
  assert.equal(
    (await phone.goto(new URL("/seat", lanUrl).href).catch(() => null))?.ok() ?? false,
    false,
  );
});

test("other sites are refused, and a real server has none of it", async (t) => {
  const status = (headers) =>
    new Promise((resolve) =>
      http.get(url, { headers }, (answer) => resolve(answer.resume().statusCode)),
    );
  const strangers = [{}, { Origin: "https://example.com" }, { Host: "example.com" }];
  assert.deepEqual(await Promise.all(strangers.map(status)), [200, 403, 403]);
  const site = await Site.open(t, FOR_PEOPLE);
  for (const route of ["seat", "status", "cue", "playground/main.js", "web/playground/main.js"]) {
    assert.equal((await fetch(site.url + route)).status, 404, route);
  }
});

test("the tutorial's game passes its tests and its type check, and is played on a server", async (t) => {
  await author.stopDev();
  const run = (program, ...args) => promisify(execFile)(program, args, { cwd: author.folder, env });
  author.restoreTutorial();
  assert.match((await run("cargo", "test", "--lib")).stdout, /2 passed/);
  const site = await Site.open(t, { template: await author.build(), aiFallbackSeconds: 0 });
  await run(`${REPOSITORY}/node_modules/.bin/tsc`, "-p", "jsconfig.json");
  const page = await visit(t, site);
  await play(page, "dive");
  await page.getByText("0 : 0, first to 30").waitFor();
  await until(async () => {
    await page.getByRole("button", { name: "Dive" }).dispatchEvent("click");
    return page.getByText(/A (coin|pearl|crown) \(\d\)/).isVisible();
  });
});
