// UTF-8 to strings and back. A byte that is not UTF-8 becomes U+DC00 plus its value, and returns.
//
// QuickJS has no TextEncoder, and a loop over bytes is slow in it. So all goes through built-in
// functions, by way of "binary" strings, which have one character for each byte.

const ESCAPES = 0xdc00;
const ESCAPED_BYTE_OR_TEXT = /([\udc80-\udcff])|[^\udc80-\udcff]+/gu;
const TAIL = "[\\x80-\\xbf]";
const CHARACTER_OR_STRAY_BYTE = new RegExp(
  [
    `[\\xc2-\\xdf]${TAIL}`,
    `(?:\\xe0[\\xa0-\\xbf]|[\\xe1-\\xec\\xee\\xef]${TAIL}|\\xed[\\x80-\\x9f])${TAIL}`,
    `(?:\\xf0[\\x90-\\xbf]|[\\xf1-\\xf3]${TAIL}|\\xf4[\\x80-\\x8f])${TAIL}${TAIL}`,
    "[\\x80-\\xff]",
  ].join("|"),
  "g",
);

// The test kit runs under Node, which has a `Buffer` and may lack QuickJS's methods for base64.
const { Buffer } = /** @type {any} */ (globalThis);

/** @type {(bytes: any) => string} */
export const binaryOfBytes = (bytes) =>
  bytes.toBase64 ? atob(bytes.toBase64()) : Buffer.from(bytes).toString("latin1");

/** @type {(binary: string) => Uint8Array} */
export const bytesOfBinary = (binary) =>
  /** @type {any} */ (Uint8Array).fromBase64?.(btoa(binary)) ??
  new Uint8Array(Buffer.from(binary, "latin1"));

/**
 * @param {string} text
 * @returns {string}
 */
export function binaryOfText(text) {
  if (text.isWellFormed()) return unescape(encodeURI(text));
  return text.replace(ESCAPED_BYTE_OR_TEXT, (match, escaped) =>
    escaped
      ? String.fromCharCode(match.charCodeAt(0) - ESCAPES)
      : binaryOfText(match.toWellFormed()),
  );
}

/** @param {string} binary */
export function textOfBinary(binary) {
  try {
    return decodeURIComponent(escape(binary));
  } catch {
    return binary.replace(CHARACTER_OR_STRAY_BYTE, (match) =>
      match.length === 1
        ? String.fromCharCode(ESCAPES + match.charCodeAt(0))
        : decodeURIComponent(escape(match)),
    );
  }
}

/** @param {string} text */
export const encode = (text) => bytesOfBinary(binaryOfText(text));

/** @param {Uint8Array} bytes */
export const decode = (bytes) => textOfBinary(binaryOfBytes(bytes));
