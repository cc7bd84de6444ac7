// A game's folder outside the checkout, as its author has it, with `xworld dev` running in it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { env, REPOSITORY, scratchFile, XWORLD, xworld } from "./site.js";

export class Author {
  /** What `xworld dev` has said on stderr. */
  log = "";
  #dev;

  constructor(folder) {
    this.folder = folder;
  }

  static async of(name, template = "rps") {
    await xworld(["new", name, "--template", template], scratchFile("."));
    // The versions that other tests have compiled already.
    fs.copyFileSync(path.join(REPOSITORY, "Cargo.lock"), scratchFile(`${name}/Cargo.lock`));
    return new Author(scratchFile(name));
  }

  /** With each file that the tutorial gives. */
  static async ofTutorial() {
    const author = await Author.of("dive");
    author.restoreTutorial();
    return author;
  }

  restoreTutorial() {
    const tutorial = fs.readFileSync(path.join(REPOSITORY, "docs/tutorial.md"), "utf8");
    const files = [...tutorial.matchAll(/^`(\S+)`:\n\n```\w+\n(.*?)^```$/gms)];
    assert.equal(files.length, 5);
    for (const [, file, text] of files) this.write(file, text);
  }

  /** Gives the package's folder. */
  async build() {
    return path.join(this.folder, (await xworld(["build"], this.folder)).stdout.trim());
  }

  read(file) {
    return fs.readFileSync(path.join(this.folder, file), "utf8");
  }

  write(file, text) {
    fs.mkdirSync(path.dirname(path.join(this.folder, file)), { recursive: true });
    fs.writeFileSync(path.join(this.folder, file), text);
  }

  edit(file, from, to) {
    const text = this.read(file).replaceAll(from, to);
    assert.notEqual(text, this.read(file), `${file} has no ${from}`);
    this.write(file, text);
  }

  /** Gives the addresses that it prints: its own and, with `--lan`, the phones'. */
  async startDev(...flags) {
    this.#dev = spawn(XWORLD, ["dev", "--port", "0", ...flags], { cwd: this.folder, env });
    this.#dev.stderr.on("data", (text) => {
      this.log += text;
    });
    const lines = createInterface(this.#dev.stdout)[Symbol.asyncIterator]();
    const next = async () => (await lines.next()).value ?? assert.fail(this.log);
    return { url: await next(), lanUrl: flags.includes("--lan") && (await next()) };
  }

  async stopDev() {
    if (this.#dev?.kill()) await once(this.#dev, "exit");
  }
}
