import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { en } from "../../xworld-host/web/lobby/strings/en.js";
import { zh } from "../../xworld-host/web/lobby/strings/zh.js";
import { announces, newProfile, notice, press, reach, visit } from "./support/browser.js";
import { enterCode, host } from "./support/room.js";
import { Site } from "./support/site.js";

test("every code that a server can send has its own words in both languages", () => {
  const wire = fs.readFileSync(new URL("../../xworld-shared/src/wire.rs", import.meta.url), "utf8");
  const module = wire.slice(wire.indexOf("pub mod code {"));
  const codes = [...module.matchAll(/: &str =\s+"(.+)";/g)].map(([, code]) => code);
  assert.equal(codes.length, module.match(/pub const /g).length);
  assert.deepEqual(
    codes.filter((code) => !en[`error.${code}`] || !/\p{Script=Han}/u.test(zh[`error.${code}`])),
    [],
  );
});

test("a translation names the same facts as its original", () => {
  const facts = (table) =>
    Object.fromEntries(
      Object.keys(table).map((key) => [key, table[key].match(/\{\w+\}/g)?.sort()]),
    );
  assert.deepEqual(facts(zh), facts(en));
});

test("the language is the address's, else the one last chosen, else the browser's", async (t) => {
  const site = await Site.open(t, { template: "rps" });
  const page = await visit(t, site, { profile: await newProfile(t, { locale: "zh-CN" }) });
  const speaks = async (tag, heading) => {
    await page.getByRole("heading", { name: heading }).waitFor();
    assert.equal(await page.locator("html").getAttribute("lang"), tag);
  };
  await speaks("zh-Hans", zh.heading);
  await enterCode(page, "AAAAAA");
  assert.match(await notice(page), /^找不到这个房间[^a-z]*$/);

  await page.getByLabel("语言").selectOption("English");
  assert.match(await notice(page), /^No room has that code/);
  await page.getByRole("button", { name: "Play with friends" }).waitFor();
  await page.reload();
  await speaks("en", en.heading);
  await page.goto(`${site.url}?lang=zh`);
  await speaks("zh-Hans", zh.heading);

  await host(page, "rps");
  await press(page, "添加 AI");
  await press(page, "开始对局");
  await reach(page, "playing");
  await press(page, "石头");
  await announces(page, "回合");
});
