// This module makes the steps that a request takes in the browser. Each is the JSON that the host takes.

import { snakeCase } from "./request.js";

/** @param {string} name @param {object} fields @param {object} [options] */
function step(name, fields, options = {}) {
  const entries = Object.entries({ ...options, ...fields }).map(([field, value]) => [snakeCase(field), value]);
  return /** @type {any} */ ({ [name]: Object.fromEntries(entries) });
}

/** @type {typeof import("./index.d.ts").steps} */
export const steps = {
  waitFor: (selector, options) => step("wait_for", { selector }, options),
  wait: (seconds) => step("wait", { seconds }),
  click: (selector, options) => step("click", { selector }, options),
  hover: (selector, options) => step("hover", { selector }, options),
  fill: (selector, value, options) => step("fill", { selector, value: String(value) }, options),
  press: (key, options) => step("press", { key }, options),
  scrollToEnd: (options) => step("scroll_to_end", {}, options),
  clickUntilGone: (selector, options) => step("click_until_gone", { selector }, options),
  run: (script) => step("run", { script }),
  screenshot: (options) => step("screenshot", {}, options),
};
