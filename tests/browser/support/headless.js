// The headless client in a page that has nothing else in it.

import { newProfile } from "./browser.js";

/**
 * In that page, `newClient(options)` makes a client with storage of its own, and
 * `reach(client, test)` gives the first of its states that passes.
 */
export async function headless(t, site, profile) {
  const page = await (profile ?? (await newProfile(t))).newPage();
  await page.goto(`${site.url}healthz`);
  await page.evaluate(async (server) => {
    const { Client } = await import(`${server}web/client/client.js`);
    const { browserPlatform } = await import(`${server}web/browser/platform.js`);
    globalThis.newClient = ({ name = "", ...options } = {}) => {
      const kept = new Map([["name", name]]);
      const storage = {
        get: (key) => kept.get(key) ?? "",
        set: (key, text) => kept.set(key, text),
      };
      return new Client(browserPlatform(storage), { server, ...options });
    };
    globalThis.reach = (client, test) =>
      new Promise((resolve, reject) => {
        const passes = typeof test === "string" ? ({ phase }) => phase === test : test;
        if (passes(client.state)) resolve(client.state);
        client.states.listen((state) => passes(state) && resolve(state));
        setTimeout(() => reject(new Error(`${client.state.phase} never became ${test}`)), 20_000);
      });
    /** Plays huddle in a waiting room, once for each of `winners`, and leaves it. */
    globalThis.duel = async (owner, guest, winners) => {
      await owner.createRoom("huddle", { mode: "duel" });
      await guest.joinRoom(owner.state.room.code);
      for (const winner of winners) {
        await guest.state.room.setReady(true);
        await owner.state.room.start();
        const both = await Promise.all([owner, guest].map((client) => reach(client, "playing")));
        const ends = both.map(({ match }) => new Promise((done) => match.results.listen(done)));
        await Promise.all(both.map(({ match }) => match.ready));
        winner.state.match.send("End");
        await Promise.all(ends);
        for (const client of [owner, guest]) client.leave();
        for (const client of [owner, guest]) await reach(client, "gathering");
      }
      for (const client of [owner, guest]) client.leave();
    };
  }, site.url);
  return page;
}
