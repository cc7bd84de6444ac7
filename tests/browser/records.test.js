import assert from "node:assert/strict";
import { test } from "node:test";
import { newProfile, play, press, until, visit } from "./support/browser.js";
import { headless } from "./support/headless.js";
import { Site } from "./support/site.js";

/** One more than fills a page. */
const MATCHES = 21;

const rows = (page, count) =>
  until(async () => {
    const texts = await page.locator("#records :is(tbody tr, li)").allInnerTexts();
    return texts.length === count && texts;
  });

test("the leaderboard and the history are read a page at a time", async (t) => {
  const huddle = {
    template: "huddle",
    aiFallbackSeconds: null,
    ratingWindow: 0,
    ratingWindowPerSecond: 0,
  };
  const [site, profile] = [await Site.open(t, huddle), await newProfile(t)];
  const page = await visit(t, site, { profile, name: "Last" });
  await press(page, "Leaderboard");
  await page.getByText("Nobody has played a rated match yet").waitFor();
  await press(page, "Close");
  await play(page, "huddle");
  await page.getByText("1 of 2 found").waitFor();
  await press(page, "Cancel");

  const token = await page.evaluate(() => localStorage.getItem("xworld:/:0:token"));
  const others = await headless(t, site, profile);
  await others.evaluate(
    async ([token, matches]) => {
      const last = newClient({ token, name: "Last" });
      for (let number = 1; number <= matches; number++) {
        const rival = newClient({ name: `Rival ${number}` });
        await duel(last, rival, [rival]);
      }
    },
    [token, MATCHES],
  );

  await press(page, "Leaderboard");
  await page.getByText("You are ranked 22 of 22").waitFor();
  assert.match((await rows(page, 20))[0], /^1\tRival 1\t/);
  await press(page, "Next");
  assert.match((await rows(page, 2))[1], /^22\tLast\t\d+\t21$/);
  assert(await page.getByRole("button", { name: "Next" }).isDisabled());
  await press(page, "Previous");
  await rows(page, 20);
  await page.getByRole("dialog").getByRole("combobox").selectOption("teams");
  await page.getByText("Nobody has played a rated match yet").waitFor();
  await press(page, "Close");

  await press(page, "My matches");
  assert.match((await rows(page, 20))[0], /^Lost\s+Huddle · Duel\s+Last vs Rival 21\s/);
  site.proxy.cut();
  await press(page, "Next");
  await page.getByRole("dialog").getByText("The server cannot be reached").waitFor();
  site.proxy.mend();
  await press(page, "Try again");
  assert.match((await rows(page, 1))[0], /Last vs Rival 1\s.*1000 → /s);
  await press(page, "Close");

  // The ratings are now far apart, and this game's window never widens.
  await others.evaluate(() => newClient().play("huddle"));
  await play(page, "huddle");
  await page.getByText("Looking for players near your rating").waitFor();
});
