import assert from "node:assert/strict";
import { test } from "node:test";
import { play, visit } from "./support/browser.js";
import { Site } from "./support/site.js";

test("a presentation and a prediction read the players' tables, with large integers exact", async (t) => {
  const site = await Site.open(t, { template: "shop" });
  const page = await visit(t, site);
  await play(page, "shop");
  await page.waitForFunction(() => globalThis.ctx);
  const seen = await page.evaluate(async () => {
    const { ctx } = globalThis;
    const receipt = ctx.send("knife");
    const predicted = ctx.view.spent;
    await receipt;
    const taxed = ctx.view.spent;
    const unknown = await ctx.send("wand");
    await ctx.send("sword");
    await ctx.send(null);
    return { predicted, taxed, unknown: unknown.code, sword: ctx.table("items")[1] };
  });
  const cost = 9007199254740993n;
  const sword = {
    id: "sword",
    name: "Sword",
    cost,
    weight: 1.5,
    kind: "Weapon",
    tags: ["sharp"],
    upgrade: null,
  };
  assert.deepEqual(seen, { predicted: 10, taxed: 11, unknown: "malformed", sword });
  await page.waitForFunction(() => globalThis.ctx.result);
  assert.equal(await page.evaluate(() => globalThis.ctx.result.details), cost + 11n);

  await assert.rejects(
    page.evaluate(() => globalThis.ctx.table("taxes")),
    /no table `taxes`/,
  );
  assert.equal((await fetch(`${site.url}games/shop/1/server/tables.bin`)).status, 404);
});
