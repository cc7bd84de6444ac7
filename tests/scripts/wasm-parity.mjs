// Gives a wasm module each batch that was run natively, and expects the very same reports.
//
//   node wasm-parity.mjs MODULE.wasm RECORDING
import { readFileSync } from "node:fs";
import process from "node:process";
import { Buffer } from "node:buffer";

const [modulePath, recordingPath] = process.argv.slice(2);
const { instance } = await WebAssembly.instantiate(readFileSync(modulePath));
const { memory, buffer, run } = instance.exports;

// The memory may grow in any call, so it is looked up after the call.
const bytesOf = (length) => {
  const start = buffer(length);
  return Buffer.from(memory.buffer, start, length);
};

const lines = readFileSync(recordingPath, "utf8").split("\n").filter(Boolean);
if (lines.length === 0) throw new Error("the recording is empty");
for (const [index, line] of lines.entries()) {
  const [batch, native] = line.split(" ");
  bytesOf(batch.length / 2).write(batch, "hex");
  const wasm = bytesOf(run()).toString("hex");
  if (wasm !== native) throw new Error(`batch ${index} differs:\nnative ${native}\nwasm   ${wasm}`);
}
console.log(`${lines.length} batches gave the same checksums, views and events natively and in wasm`);
