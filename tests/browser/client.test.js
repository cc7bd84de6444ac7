import assert from "node:assert/strict";
import { test } from "node:test";
import { headless } from "./support/headless.js";
import { Site } from "./support/site.js";

test("the headless client", async (t) => {
  const page = await headless(
    t,
    await Site.open(t, { template: "huddle", aiFallbackSeconds: null }),
  );
  await page.evaluate(() => {
    globalThis.codeOf = (promise) =>
      promise.then(
        () => "done",
        (error) => `${error.name} ${error.code}`,
      );
  });

  await t.test("rejects what cannot be done with a code", async () => {
    const codes = await page.evaluate(async () => {
      const [ann, bob] = [newClient(), newClient()];
      const codes = [await codeOf(ann.createRoom("nothing")), await codeOf(ann.rematch())];
      codes.push(await codeOf(ann.createRoom("huddle", { mode: "nothing" })));
      await ann.createRoom("huddle");
      const { room } = ann.state;
      codes.push(await codeOf(room.start()), await codeOf(room.setOption("rounds", 2)));
      await bob.joinRoom(room.code);
      codes.push(await codeOf(bob.state.room.start()), await codeOf(room.start()));
      const [unanswered, abandoned] = [
        codeOf(room.setReady(true)),
        codeOf(ann.createRoom("huddle")),
      ];
      ann.leave();
      await unanswered;
      return [...codes, await abandoned, await codeOf(room.start())];
    });
    const expected = [
      "unknown-game",
      "unknown-match",
      "unknown-mode",
      "too-few-players",
      "unknown-option",
      "not-owner",
      "not-ready",
      "cancelled",
      "no-room",
    ];
    assert.deepEqual(
      codes,
      expected.map((code) => `ClientError ${code}`),
    );
  });

  await t.test("goes from a queue to a waiting room, and brings its payload", async () => {
    const seen = await page.evaluate(async () => {
      const ann = newClient();
      ann.play("huddle", { mode: "teams" });
      const { search } = await reach(ann, "waiting");
      await ann.createRoom("huddle", { payload: { deck: 7 } });
      await ann.state.room.addAi(1);
      await ann.state.room.start();
      const { match } = await reach(ann, "playing");
      await match.ready;
      return {
        search,
        mode: match.mode,
        payload: match.view.seats[0].payload,
        early: await codeOf(ann.rematch()),
      };
    });
    assert.deepEqual(seen, {
      search: { found: 1, needed: 4, reason: "players", startAtMs: null, aiAtMs: null },
      mode: "duel",
      payload: '{"deck":7}',
      early: "ClientError in-match",
    });
  });

  await t.test("turns down a rematch by leaving", async () => {
    const seats = await page.evaluate(async () => {
      const clients = [newClient({ name: "Ann" }), newClient({ name: "Bob" })];
      const [ann, bob] = clients;
      for (const client of clients) client.play("huddle");
      const both = await Promise.all(clients.map((client) => reach(client, "playing")));
      const ends = both.map(({ match }) => new Promise((done) => match.results.listen(done)));
      await Promise.all(both.map(({ match }) => match.ready));
      ann.state.match.send("End");
      await Promise.all(ends);
      const offer = new Promise((resolve) => bob.offers.changes.listen(resolve));
      await ann.rematch();
      const { name } = await offer;
      bob.leave();
      const { room } = await reach(ann, (state) => !state.room.isRematch);
      return [name, room.members.length];
    });
    assert.deepEqual(seats, ["Ann", 1]);
  });
});
