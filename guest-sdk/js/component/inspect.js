import { Decimal } from "../mrhost/decimal.js";

const MAX_DEPTH = 3;

/**
 * A readable form of anything, for `console.log`.
 * @param {unknown} item
 * @returns {string}
 */
export function inspect(item, depth = 0) {
  if (typeof item === "string") return depth === 0 ? item : JSON.stringify(item);
  if (typeof item === "bigint") return `${item}n`;
  if (typeof item === "function") return `[Function ${item.name}]`;
  const printsItself = [Error, RegExp, Date, Decimal].some((type) => item instanceof type);
  if (typeof item !== "object" || item === null || printsItself) return String(item);
  if (depth > MAX_DEPTH) return "...";
  /** @param {unknown} part */
  const inner = (part) => inspect(part, depth + 1);
  if (item instanceof Map) return `Map ${inner([...item])}`;
  if (item instanceof Set) return `Set ${inner([...item])}`;
  if (Array.isArray(item) || item instanceof Uint8Array) {
    return `[${Array.from(item, inner).join(", ")}]`;
  }
  const entries = Object.entries(item).map(([name, value]) => `${name}: ${inner(value)}`);
  return `{ ${entries.join(", ")} }`;
}
