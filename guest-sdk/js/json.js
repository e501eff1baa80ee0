// This module reads and writes JSON that keeps whole numbers of any size, which JavaScript's own would round.

/** @type {(key: string, value: any, context?: { source?: string }) => any} */
function revive(_, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return isRounded ? BigInt(context?.source ?? 0) : value;
}

/** @type {(key: string, value: any) => any} */
function replace(_, value) {
  if (typeof value === "bigint") return /** @type {any} */ (JSON).rawJSON(String(value));
  if (typeof value === "string") return value.toWellFormed();
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

/** @param {string} text */
export function parse(text) {
  return /\d{16}/.test(text) ? JSON.parse(text, revive) : JSON.parse(text);
}

/** @param {unknown} value */
export function stringify(value) {
  return JSON.stringify(value, replace) ?? "null";
}

/** @param {string} text */
export function utf8(text) {
  return Uint8Array.from(unescape(encodeURIComponent(text.toWellFormed())), (byte) => byte.charCodeAt(0));
}
