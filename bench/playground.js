// Times `xworld dev` from a save until every seat has painted it, in Chromium.
//
// cargo build --release && XWORLD=target/release/xworld node bench/playground.js

import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { Author } from "../tests/browser/support/author.js";
import { newProfile } from "../tests/browser/support/browser.js";

const SAVES = 9;

/** Runs in a seat's frame, and gives the time of the first frame that is painted with `text`. */
async function painted(text) {
  const shown = () => document.querySelector("#stage > div")?.shadowRoot.textContent ?? "";
  do await new Promise(requestAnimationFrame);
  while (!shown().includes(text));
  return Date.now();
}

test("from save to screen", async (t) => {
  const author = await Author.ofTutorial();
  const { url } = await author.startDev();
  t.after(() => author.stopDev());
  const page = await (
    await newProfile(t, { hasEveryFrame: true, viewport: { width: 1280, height: 720 } })
  ).newPage();
  await page.goto(url);
  await page.getByText("Up to date").waitFor({ timeout: 300_000 });
  let number = 100;

  /** The file has `mark` before a number, and each seat then shows `shown` before it. */
  async function time(what, target, file, mark, shown) {
    const times = [];
    for (let save = 0; save < SAVES; save++) {
      await delay(1000);
      number++;
      const seats = page.mainFrame().childFrames();
      const paints = seats.map((seat) => seat.evaluate(painted, shown + number));
      const savedAt = Date.now();
      author.edit(file, new RegExp(`${mark}\\d+`, "g"), mark + number);
      times.push(Math.max(...(await Promise.all(paints))) - savedAt);
    }
    times.sort((a, b) => a - b);
    console.log(
      `| ${what} | median ${times[SAVES >> 1]} ms, slowest ${times.at(-1)} ms | ${target} |`,
    );
  }

  console.log("| A save of | Until every seat shows it | Target |\n| --- | --- | --- |");
  author.edit("client/main.js", '"Nothing yet"', '"Edit 0 " + names.get("pearl")');
  await time("a rule", "2 s", "src/lib.rs", "GOAL: u32 = ", "first to ");
  await time("the presentation", "300 ms", "client/main.js", "Edit ", "Edit ");
  await time("a table", "", "tables/finds.csv", "A pearl,", "A pearl (");
  for (let asset = 0; asset < 500; asset++)
    author.write(`client/${asset}.bin`, randomBytes(100_000));
  await delay(15_000);
  await time("the presentation, beside 50 MB in 500 files", "", "client/main.js", "Edit ", "Edit ");
});
