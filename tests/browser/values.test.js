import assert from "node:assert/strict";
import { test } from "node:test";
import {
  blend,
  byKey,
  equal,
  parse,
  parseExactly,
  stringify,
} from "../../xworld-host/web/client/values.js";

test("a marked integer becomes a BigInt, and a BigInt is sent as its digits", () => {
  const value = parse('{"gold":{"$bigint":"-18446744073709551615"},"note":{"$bigint":"text"}}');
  assert.deepEqual(value, { gold: -18446744073709551615n, note: { $bigint: "text" } });
  assert.equal(stringify([value.gold]), "[-18446744073709551615]");
});

test("a result's large integers are exact, and its text and floats are left alone", () => {
  const json =
    '[9007199254740993,9007199254740991,"a\\" 9007199254740993",0.12345678901234567,1e21]';
  assert.deepEqual(parseExactly(json), [9007199254740993n, ...JSON.parse(json).slice(1)]);
});

test("other inputs are written as JSON, with typed arrays as lists", () => {
  const input = { a: ['"', null, undefined, 1.5, true], b: undefined, c: {} };
  assert.equal(stringify(input), JSON.stringify(input));
  assert.equal(stringify(Uint8Array.of(1, 2)), "[1,2]");
});

test("blending moves numbers, and takes the rest from the later view", () => {
  const [from, to] = [
    { at: [0, 10], name: "a", gone: 1 },
    { at: [10, 10, 7], name: "b", new: 1 },
  ];
  assert.deepEqual(blend(from, to, 0.25), { at: [2.5, 10, 7], name: "b", new: 1 });
  assert.equal(blend(undefined, 3, 0.5), 3);
});

test("equality is by content", () => {
  assert(equal({ a: [1n, null] }, { a: [1n, null] }));
  assert(!equal({ a: [1] }, { a: [1, 2] }));
  assert(!equal([], {}));
});

test("equal items of a list get keys of their own", () => {
  assert.deepEqual([...byKey([7, 8, 7]).keys()], ["7", "8", "7#1"]);
  assert.deepEqual([...byKey([{ id: 4 }], (item) => item.id).keys()], ["4"]);
  assert.deepEqual([...byKey({ sword: 1 })], [["sword", 1]]);
});
