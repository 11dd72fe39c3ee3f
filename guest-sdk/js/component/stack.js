// An exception as Node would print it, with places in the job's own files and no SDK frames.

import { inspect } from "./inspect.js";

/** @typedef {{ sources: (string | null)[], mappings: string }} SourceMap The SDK's are null. */

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const FRAME = /^(.*?)[^\s(]*bundle\.js:(\d+):(\d+)(\)?)$/;
const MAX_CAUSES = 5;

/** @type {(error: unknown, map: SourceMap, depth?: number) => string} */
export function explain(error, map, depth = 0) {
  if (!(error instanceof Error)) return `the job threw ${inspect(error)}`;
  const lines = [String(error), ...userFrames(error.stack ?? "", map)];
  if (error.cause !== undefined && depth < MAX_CAUSES) {
    lines.push(`caused by: ${explain(error.cause, map, depth + 1)}`);
  }
  return lines.join("\n");
}

/** @type {(stack: string, map: SourceMap) => string[]} */
export function userFrames(stack, map) {
  const segments = parse(map.mappings);
  return stack.split("\n").flatMap((frame) => {
    const [, before, line, column, after] = FRAME.exec(frame) ?? [];
    const row = segments[Number(line) - 1];
    const segment = row?.findLast(([start]) => start < Number(column)) ?? row?.[0];
    const source = segment && map.sources[segment[1]];
    return source ? `${before}${source}:${segment[2] + 1}:${segment[3] + 1}${after}` : [];
  });
}

/**
 * For each line of the bundle, its segments: column, then the original source, line and column.
 * @param {string} mappings
 */
function parse(mappings) {
  const position = [0, 0, 0, 0];
  return mappings.split(";").map((line) => {
    position[0] = 0;
    return line.split(",").flatMap((segment) => {
      const steps = numbersOf(segment).slice(0, 4);
      steps.forEach((step, index) => (position[index] += step));
      return steps.length === 4 ? [[...position]] : [];
    });
  });
}

/** @param {string} segment in base-64 digits of five bits, low first, after a sign bit */
function numbersOf(segment) {
  const numbers = [];
  let bits = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = BASE64.indexOf(character);
    bits |= (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(bits & 1 ? -(bits >>> 1) : bits >>> 1);
      bits = shift = 0;
    }
  }
  return numbers;
}
