// This module reads and writes JSON that keeps whole numbers of any size, which JavaScript's own would round.

import { bulk, output } from "./host.js";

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
  const hasLongNumber = text.length < 64 ? /\d{16}/.test(text) : bulk.hasLongNumber(text);
  return hasLongNumber ? JSON.parse(text, revive) : JSON.parse(text);
}

/** @param {unknown} value */
export function stringify(value) {
  return JSON.stringify(value, replace) ?? "null";
}

/** Returns whether an object has only values that `replace` leaves alone, and arrays of those. @param {any} fields */
function isFlat(fields) {
  for (const name in fields) {
    const value = fields[name];
    if (typeof value === "string" || typeof value === "number" || typeof value === "boolean" || value == null) continue;
    if (!Array.isArray(value) || "toJSON" in value) return false;
    for (let at = value.length; at--;) if (typeof value[at] !== "string" && typeof value[at] !== "number") return false;
  }
  return true;
}

/** Outputs an item. A flat one does without the replacer, which is slow. @param {any} item */
export function sendItem(item) {
  if (Object.getPrototypeOf(item) !== Object.prototype || "toJSON" in item) return output.item(stringify(item));
  // The copy runs each getter once.
  const fields = { ...item };
  try {
    if (isFlat(fields)) return output.item(JSON.stringify(fields));
  } catch {
    // The host refuses half a surrogate pair, which the replacer mends.
  }
  return output.item(stringify(fields));
}

/** @param {string} text */
export function utf8(text) {
  return Uint8Array.from(unescape(encodeURIComponent(text.toWellFormed())), (byte) => byte.charCodeAt(0));
}
