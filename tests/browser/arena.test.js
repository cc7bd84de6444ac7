import assert from "node:assert/strict";
import { test } from "node:test";
import { newProfile, play, shows, until, visit } from "./support/browser.js";
import { Site } from "./support/site.js";

const ROUND_TRIP_MS = 150;
const ROOT = "#stage [data-at]";

/** A match with no rivals, whose bumps would not be predicted. */
async function alone(t, { roundTripMs = 0, profile }) {
  const site = await Site.open(t, { template: "arena", playerCount: 1 });
  site.proxy.roundTripMs = roundTripMs;
  const page = await visit(t, site, { profile });
  await play(page, "arena");
  await shows(page, { phase: "playing" });
  return page;
}

async function drawnAt(page) {
  const [x, y] = (await page.locator(ROOT).getAttribute("data-at")).split(",").map(Number);
  return { x, y };
}

test("behind a slow link, one's movement shows on the next frame and ends where the server says", async (t) => {
  const profile = await newProfile(t, { hasEveryFrame: true });
  const page = await alone(t, { roundTripMs: ROUND_TRIP_MS, profile });
  const { path, rest } = await page.locator(ROOT).evaluate(async (root, roundTripMs) => {
    // The game asked for this frame first, so it has drawn by the time that this resolves.
    const nextFrame = () => new Promise(requestAnimationFrame);
    const y = () => Number(root.dataset.at.split(",")[1]);
    const key = (type, code) => dispatchEvent(new KeyboardEvent(type, { code }));
    // It is at rest once the last step has had ample time to be answered, and nothing moves.
    const comeToRest = async () => {
      for (
        let last = "", since = performance.now();
        performance.now() - since < 3 * roundTripMs;
      ) {
        await nextFrame();
        if (root.dataset.at !== last) [last, since] = [root.dataset.at, performance.now()];
      }
    };
    // The map is drawn by lot, and only the run down from the very corner is clear in all of them.
    for (const code of ["ArrowUp", "ArrowLeft"]) key("keydown", code);
    await comeToRest();
    for (const code of ["ArrowUp", "ArrowLeft"]) key("keyup", code);
    await comeToRest();

    const path = [y()];
    key("keydown", "ArrowDown");
    // A stall ends the run too, and fails below.
    do {
      await nextFrame();
      path.push(y());
    } while (y() < path[0] + 300 && y() > path.at(-2));
    key("keyup", "ArrowDown");
    await comeToRest();
    return { path, rest: root.dataset.at };
  }, ROUND_TRIP_MS);
  assert(path[1] > path[0], `the first frame did not move: ${path}`);
  assert(
    path.slice(1).every((y, frame) => y > path[frame]),
    `it stalled or went back: ${path}`,
  );

  // A new page has nothing to predict, so it shows the server's own view.
  await page.reload();
  assert.equal(await page.locator(ROOT).getAttribute("data-at"), rest);
});

test("a finger steers, and a second one dashes", async (t) => {
  const profile = await newProfile(t, {
    viewport: { width: 390, height: 720 },
    hasTouch: true,
    hasEveryFrame: true,
  });
  const page = await alone(t, { profile });
  const [start, devtools] = [await drawnAt(page), await profile.newCDPSession(page)];
  const touch = (type, ...touchPoints) =>
    devtools.send("Input.dispatchTouchEvent", { type, touchPoints });
  const thumb = { id: 0, x: 100, y: 660 };
  await touch("touchStart", { ...thumb, y: 600 });
  await touch("touchMove", thumb);
  await until(async () => (await drawnAt(page)).y > start.y + 100);
  assert.equal((await drawnAt(page)).x, start.x);

  const { x, y } = await page.getByRole("button", { name: "Dash" }).boundingBox();
  await touch("touchStart", thumb, { id: 1, x: x + 48, y: y + 48 });
  await page.locator("#dash.cooling").waitFor();
});
