// The types that a key or a value may have.

/** @typedef {"text" | "bytes" | "integer" | "float"} Kind */
/** @typedef {Kind | Kind[] | null} Shape */

export class Float {
  /** @param {number} value */
  constructor(value) {
    this.value = value;
  }
}

/** @param {number} value */
export function float(value) {
  if (typeof value !== "number") throw new TypeError(`float takes a number, not ${show(value)}`);
  return new Float(value);
}

// With the u flag this passes over pairs. U+DC80 to U+DCFF stand for bytes that were not UTF-8.
const HALF_A_CHARACTER = /[\ud800-\udbff]|[\udc00-\udc7f\udd00-\udfff]/u;

/**
 * Throws for a field that cannot be written.
 * @param {unknown} field
 * @returns {Kind}
 */
export function kindOf(field) {
  if (typeof field === "string") {
    if (field.isWellFormed() || !HALF_A_CHARACTER.test(field)) return "text";
    throw new RangeError(`cannot write ${show(field)}: it holds half of a surrogate pair`);
  }
  if (typeof field === "number") {
    if (Number.isSafeInteger(field)) return "integer";
    const remedy = Number.isInteger(field) ? "float(...) of it, or a bigint" : "float(...) of it";
    throw new RangeError(
      `cannot write ${field} as an integer, which a bare number always is: write ${remedy}`,
    );
  }
  if (typeof field === "bigint") {
    if (BigInt.asIntN(64, field) === field) return "integer";
    throw new RangeError(`cannot write ${show(field)}, as integers are signed and have 64 bits`);
  }
  if (field instanceof Float) return "float";
  if (field instanceof Uint8Array) return "bytes";
  if (field === null || Array.isArray(field)) {
    throw new TypeError(`cannot write ${show(field)} inside a tuple`);
  }
  throw new TypeError(
    `cannot write ${show(field)}: write a string, a Uint8Array, an integer, float(...), ` +
      "an array of those, null, or JSON.stringify(...) of it",
  );
}

/**
 * @param {unknown} item
 * @returns {Shape}
 */
export function shapeOf(item) {
  if (item === null) return null;
  return Array.isArray(item) ? Array.from(item, kindOf) : kindOf(item);
}

/** @param {Shape} shape */
export function describe(shape) {
  return Array.isArray(shape) ? `[${shape.join(", ")}]` : String(shape);
}

/**
 * A short form of anything, for an error message.
 * @param {unknown} item
 * @returns {string}
 */
export function show(item) {
  if (item instanceof Float) return `float(${item.value})`;
  if (Array.isArray(item)) {
    const fields = item.slice(0, 8).map((field) => (Array.isArray(field) ? "[...]" : show(field)));
    return `[${fields.join(", ")}${item.length > 8 ? ", ..." : ""}]`;
  }
  switch (typeof item) {
    case "string":
      return JSON.stringify(item.slice(0, 40)) + (item.length > 40 ? "..." : "");
    case "bigint":
      return `${item}n`;
    case "function":
    case "object":
      return item === null ? "null" : `an instance of ${item.constructor?.name ?? "Object"}`;
    default:
      return String(item);
  }
}
