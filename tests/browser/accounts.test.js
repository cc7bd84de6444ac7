import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { SignJWT } from "jose";
import { notice, play, press, reach, shows, visit } from "./support/browser.js";
import { headless } from "./support/headless.js";
import { host, seated } from "./support/room.js";
import { Site, scratchFile } from "./support/site.js";

const SECRET = "a secret of at least thirty-two bytes";
const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const KEYS = { HS256: Buffer.from(SECRET), EdDSA: privateKey };
const HUDDLE = { template: "huddle", aiFallbackSeconds: null };

function sign(name, { alg = "HS256", key = KEYS[alg], expires = "1 hour" } = {}) {
  const claims = new SignJWT({ name }).setSubject(name).setAudience("games");
  return claims.setExpirationTime(expires).setProtectedHeader({ alg }).sign(key);
}

function studio(t) {
  const pem = scratchFile("login.pub");
  fs.writeFileSync(pem, publicKey.export({ type: "spki", format: "pem" }));
  const flags = ["--jwt-audience", "games", "--jwt-secret", SECRET, "--jwt-key", pem];
  return Site.openWith(t, flags, HUDDLE);
}

test("HS256 and EdDSA tokens sign in, leave the address, and outlast a reload", async (t) => {
  const site = await studio(t);
  const ann = await visit(t, site, { suffix: `#token=${await sign("安安")}` });
  const code = await host(ann, "huddle");
  assert.equal(ann.url(), site.url);

  const bob = await visit(t, site, { suffix: `?room=${code}` });
  await bob.getByText("This server takes no guests").waitFor();
  assert(await bob.getByRole("button", { name: "Play Huddle" }).isDisabled());
  await bob.goto(`${bob.url()}#token=${await sign("Bob", { alg: "EdDSA" })}`);
  await seated(ann, "安安", "Bob");
  await reach(bob, "gathering");
  assert.equal(bob.url(), site.url);
  await bob.reload();
  await seated(bob, "安安", "Bob");

  // The same account elsewhere takes the seat, and another account in this tab does not.
  const again = await visit(t, site, { suffix: `?room=${code}#token=${await sign("安安")}` });
  await seated(again, "安安", "Bob");
  assert.match(await notice(ann), /continued in another window/);
  await press(bob, "Leave room");
  const socket = ann.waitForEvent("websocket");
  await ann.goto(`${site.url}#token=${await sign("Cy")}`);
  await socket;
  await reach(ann, "idle");
  assert.equal(await ann.locator("#name").inputValue(), "Cy");
  await seated(again, "安安", "-");
});

test("the page stops at a token that has expired, or that another key signed", async (t) => {
  const site = await studio(t);
  for (const [options, message] of [
    [{ expires: "1 hour ago" }, /sign-in has expired/],
    [{ key: Buffer.from(SECRET.toUpperCase()) }, /did not let you sign in.*wrong signature/s],
  ]) {
    const page = await visit(t, site, { suffix: `#token=${await sign("Ann", options)}` });
    await play(page, "huddle");
    assert.match(await notice(page), message);
  }
});

test("the client asks for a token again when one has expired, but not for ever", async (t) => {
  const page = await headless(t, await studio(t));
  const old = await Promise.all(
    [1, 2, 3, 4, 5].map((n) => sign("Ann", { expires: `${n} hours ago` })),
  );
  const tries = await page.evaluate(
    async ([old, good]) => {
      const attempt = async (tokens, act) => {
        let asked = 0;
        const token = async () => tokens[asked++] ?? Promise.reject(new Error("the login is down"));
        const end = await act(newClient({ token })).then(
          () => "done",
          (error) => error.code,
        );
        return [end, asked];
      };
      const create = (client) => client.createRoom("huddle");
      return {
        socket: await attempt([old[0], good], create),
        http: await attempt([old[0], good], (client) => client.api.history()),
        same: await attempt([old[0], old[0]], create),
        endless: await attempt(old, create),
        failing: await attempt([old[0]], create),
      };
    },
    [old, await sign("Ann")],
  );
  assert.deepEqual(tries, {
    socket: ["done", 2],
    http: ["done", 2],
    same: ["token-expired", 2],
    endless: ["token-expired", 4],
    failing: ["no-token", 2],
  });
});

test("a guest who is turned away for now is told why, while the page keeps trying", async (t) => {
  const site = await Site.openWith(t, ["--connections", "1"], HUDDLE);
  const first = await visit(t, site);
  await host(first, "huddle");
  const late = await visit(t, site);
  await play(late, "huddle");
  await late.getByText("The server is full at the moment. Reconnecting").waitFor();
  await first.close();
  await reach(late, "waiting");
});

test("a join ticket opens its match, which waits for the other player", async (t) => {
  const site = await Site.open(t, { template: "rps" });
  const players = ["Ann", "Bob"].map((name) => ({ id: name, name }));
  const { matchId, tickets } = await site.post("matches", { gameId: "rps", players });
  const ann = await visit(t, site, { suffix: `#token=${tickets.Ann}` });
  await ann.getByText("1 of 2").waitFor();
  const bob = await visit(t, site, { suffix: `#token=${tickets.Bob}` });
  await shows(ann, { phase: "picking" });
  await bob.reload();
  await shows(bob, { phase: "picking" });
  await site.post(`rooms/${matchId}/end`, { reason: "<b>closing time</b>" });
  assert.match(await notice(ann), /cut short.*<b>closing time<\/b>/s);
});
