// This module holds the classes that an author extends, and what any plugin may use.

import { host, store as kept } from "./host.js";
import { parse, stringify } from "./json.js";
import { Request } from "./request.js";

export class Spider {
  /** @param {Iterable<string>} urls */
  *start(urls) {
    for (const url of urls) yield new Request(url);
  }
}

export class Component {}

export class Drop extends Error {}

/** @param {string} key */
export function count(key, amount = 1) {
  host.count(key, BigInt(amount));
}

export const store = {
  /** @param {string} key */
  get: (key) => parse(kept.get(key) ?? "null"),
  /** @type {(key: string, value: unknown) => void} */
  set: (key, value) => kept.set(key, stringify(value)),
  /** @type {(key: string) => void} */
  remove: (key) => kept.set(key, null),
  /** @returns {string[]} */
  keys: (prefix = "") => kept.keys(prefix),
};
