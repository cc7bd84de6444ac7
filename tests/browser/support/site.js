// A real server with real packages, in a folder of its own.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { TcpProxy } from "./proxy.js";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
export const XWORLD = path.resolve(
  process.env.XWORLD ?? path.join(REPOSITORY, "target/debug/xworld"),
);
assert(fs.existsSync(XWORLD), `there is no ${XWORLD}: run \`cargo build\`, or set XWORLD`);

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "xworld-browser-"));
process.on("exit", () => fs.rmSync(scratch, { recursive: true }));
export const env = {
  ...process.env,
  XWORLD_CONFIG_DIR: path.join(scratch, "config"),
  // The end-to-end tests compile their games in the same folder.
  CARGO_TARGET_DIR: path.join(path.dirname(XWORLD), "../tmp/game-target"),
};

/** A path in a folder that is removed when the tests end. */
export function scratchFile(name) {
  return path.join(scratch, name);
}

export function xworld(args, cwd) {
  return promisify(execFile)(XWORLD, args, { cwd, env });
}

/** The folder of the unsigned package of a template, or of a fixture game. A path is that already. */
async function built(template) {
  if (path.isAbsolute(template)) return template;
  const folder = path.join(scratch, "dist", template, "1");
  if (!fs.existsSync(folder)) {
    const args = ["build", "--version", "1", "--out", path.join(scratch, "dist")];
    const sources = ["templates", "tests/games"].map((root) =>
      path.join(REPOSITORY, root, template),
    );
    await xworld(args, sources.find(fs.existsSync));
  }
  return folder;
}

export class Site {
  folder = fs.mkdtempSync(path.join(scratch, "site-"));
  proxy = new TcpProxy();
  url = "";
  #flags = [];
  #server;

  /** Serves `releases`, as `publish` takes them, until the test `t` ends. */
  static open(t, ...releases) {
    return Site.openWith(t, [], ...releases);
  }

  /** The same, with more `flags` for `xworld run`. */
  static async openWith(t, flags, ...releases) {
    const site = new Site();
    site.#flags = flags;
    t.after(async () => {
      site.proxy.close();
      await site.kill();
    });
    for (const release of releases) await site.publish(release);
    site.url = `http://127.0.0.1:${await site.proxy.listen()}/`;
    await site.start();
    return site;
  }

  /**
   * Signs and publishes a template. `files` are written over its package's, by path, and any other
   * option over a field of its `game.json`, whose text `respell` can then change.
   */
  async publish({ template, files = {}, respell = (json) => json, ...fields }) {
    const original = await built(template);
    const manifest = { ...JSON.parse(fs.readFileSync(`${original}/game.json`)), ...fields };
    const folder = path.join(this.folder, "dist", manifest.gameId, String(manifest.version));
    fs.cpSync(original, folder, { recursive: true });
    const changes = { ...files, "game.json": respell(JSON.stringify(manifest)) };
    for (const [file, content] of Object.entries(changes)) {
      fs.writeFileSync(path.join(folder, file), content);
    }
    await xworld(["sign", folder], this.folder);
    await this.command("publish", folder);
  }

  /** Runs `xworld` beside the games folder. */
  command(...args) {
    return xworld(args, this.folder);
  }

  /** The hash that a published file of `rps` is fetched by. */
  hashOf(file, version = 1) {
    const bytes = fs.readFileSync(path.join(this.folder, "games/rps", String(version), file));
    return createHash("sha256").update(bytes).digest("hex");
  }

  async start() {
    const args = ["run", "--games", "games", "--data", "data", "--listen", "127.0.0.1:0"];
    this.#server = spawn(XWORLD, [...args, ...this.#flags], { cwd: this.folder, env });
    let log = "";
    this.#server.stderr.on("data", (text) => {
      log += text;
    });
    const lines = createInterface(this.#server.stdout)[Symbol.asyncIterator]();
    const { value: url } = await lines.next();
    assert(url, `the server did not start:\n${log}`);
    this.proxy.target = Number(new URL(url).port);
  }

  /** Calls the admin API, and gives its answer. */
  async post(route, body) {
    const token = fs.readFileSync(path.join(this.folder, "data/admin.token"), "utf8").trim();
    const headers = { Authorization: `Bearer ${token}` };
    const url = `${this.url}admin/api/${route}`;
    return (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
  }

  async kill() {
    if (this.#server?.kill("SIGKILL")) await once(this.#server, "exit");
  }
}

/** A game in which no AI takes a seat. */
export const FOR_PEOPLE = { template: "rps", aiFallbackSeconds: null };
