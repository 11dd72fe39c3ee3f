// Cuts the start of a text file into rows. Each parser gives null for text that is not its format.

/** @typedef {{titles: string[], rows: string[][]}} Records */

/**
 * The lines, without a last one that was cut off, unless it is the only one.
 * @param {string} text
 * @param {boolean} isWhole
 */
export function lines(text, isWhole) {
  const all = text.split(/\r?\n/);
  if (all.length > 1 && (!isWhole || all.at(-1) === "")) all.pop();
  return all;
}

/**
 * Text output, which has tabs between fields and no header.
 * @param {string[]} all
 * @returns {Records | null}
 */
export function tabTable(all) {
  const rows = all.map((line) => line.split("\t"));
  const width = rows[0].length;
  if (width < 2 || rows.some((row) => row.length !== width)) return null;
  return { titles: width === 2 ? ["key", "value"] : rows[0].map((_, at) => String(at + 1)), rows };
}

/**
 * RFC 4180, with a header. The separator is the first usual one in that header.
 * @param {string} text
 * @param {boolean} isWhole
 * @returns {Records | null}
 */
export function csvTable(text, isWhole) {
  const separator = /^(?:"[^"]*"|[^"\n])*?([,;\t|])/.exec(text)?.[1] ?? ",";
  const field = new RegExp(
    `(?:"((?:[^"]|"")*)"|([^"\\r\\n${separator}]*))([${separator}]|\\r?\\n${isWhole ? "|$" : ""})`,
    "y",
  );
  const rows = [];
  let row = [];
  while (field.lastIndex < text.length || row.length > 0) {
    const match = field.exec(text);
    if (!match && isWhole) return null;
    if (!match) break;
    row.push(match[1]?.replaceAll('""', '"') ?? match[2]);
    if (match[3] === separator) continue;
    rows.push(row);
    row = [];
  }
  const [titles, ...rest] = rows;
  return titles && rest.every((each) => each.length === titles.length)
    ? { titles, rows: rest }
    : null;
}

/**
 * JSON Lines of objects, with a column for each member. Numbers keep all their digits.
 * @param {string[]} all
 * @returns {Records | null}
 */
export function jsonTable(all) {
  let objects;
  try {
    objects = all.map((line) =>
      JSON.parse(line, (_, value, context) =>
        typeof value === "number" && context?.source ? JSON.rawJSON(context.source) : value,
      ),
    );
  } catch {
    return null;
  }
  if (!all.every((line) => line.trimStart().startsWith("{"))) return null;
  const titles = [...new Set(objects.flatMap(Object.keys))];
  /** @param {unknown} value */
  const cell = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return {
    titles,
    rows: objects.map((object) =>
      titles.map((title) => (Object.hasOwn(object, title) ? cell(object[title]) : "")),
    ),
  };
}
