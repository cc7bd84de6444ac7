// Views, events and inputs are plain JSON values, with a BigInt wherever a number would round.

/**
 * @param {string} json
 * @returns {any}
 */
export function parse(json) {
  // A reviver makes parsing several times slower, and most games never need it.
  if (!json.includes('{"$bigint":')) return JSON.parse(json);
  return JSON.parse(json, (_, value) =>
    /^-?\d+$/.test(value?.$bigint) ? BigInt(value.$bigint) : value,
  );
}

/**
 * The same for JSON whose large integers are not marked.
 * @param {string} json
 * @returns {any}
 */
export function parseExactly(json) {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  const isLarge = (/** @type {string} */ token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const stringsAndNumbers = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
  return parse(
    json.replace(stringsAndNumbers, (token) => (isLarge(token) ? `{"$bigint":"${token}"}` : token)),
  );
}

/**
 * As `JSON.stringify`, but writes a BigInt as its digits and a typed array as a list.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  if (typeof value === "bigint") return String(value);
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Object.values(value).map(stringify)}]`;
  }
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${stringify(field)}`)}}`;
}

/**
 * @param {unknown} a
 * @param {unknown} b
 * @returns {boolean}
 */
export function equal(a, b) {
  if (Object.is(a, b)) return true;
  if (!isObject(a) || !isObject(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => equal(a[key], b[key]));
}

/**
 * `to`, with each number moved back towards its counterpart in `from`, if it has one.
 * @param {unknown} from
 * @param {any} to
 * @param {number} share 0 is `from` and 1 is `to`.
 * @returns {any}
 */
export function blend(from, to, share) {
  if (typeof from === "number" && typeof to === "number") return from + (to - from) * share;
  if (!isObject(from) || !isObject(to)) return to;
  if (Array.isArray(to)) return to.map((item, index) => blend(from[index], item, share));
  return Object.fromEntries(Object.keys(to).map((key) => [key, blend(from[key], to[key], share)]));
}

/**
 * The items of a list or a map, each under a key that follows it from view to view.
 * @template T
 * @param {readonly T[] | Record<string, T>} items
 * @param {(item: T) => unknown} keyOf For a list.
 * @returns {Map<string, T>}
 */
export function byKey(items, keyOf = stringify) {
  if (!Array.isArray(items)) return new Map(Object.entries(items));
  const keyed = new Map();
  const counts = new Map();
  for (const item of items) {
    // A hand can hold the same card twice.
    const key = String(keyOf(item));
    const earlier = counts.get(key) ?? 0;
    counts.set(key, earlier + 1);
    keyed.set(earlier ? `${key}#${earlier}` : key, item);
  }
  return keyed;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isObject(value) {
  return typeof value === "object" && value !== null;
}
