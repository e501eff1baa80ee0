// This module reads a number or a price from text, in the spellings of most locales.

import { content } from "./host.js";

/** @import { Price } from "./index.d.ts" */

/** Returns a decimal mark as the host names it. @param {string | undefined} decimal */
function markOf(decimal) {
  if (decimal === undefined) return "unknown";
  if (decimal !== "." && decimal !== ",") throw new TypeError(`the decimal mark must be "." or ",", not "${decimal}"`);
  return decimal === "." ? "point" : "comma";
}

/** @param {string | null | undefined} text @param {string} [decimal] @returns {number | null} */
export const parseNumber = (text, decimal) => content.findNumber((text ?? "").toWellFormed(), markOf(decimal));

/** @param {string | null | undefined} text @param {string} [decimal] @returns {Price | null} */
export const parsePrice = (text, decimal) => content.findPrice((text ?? "").toWellFormed(), markOf(decimal));
