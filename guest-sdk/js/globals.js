// This module holds what QuickJS lacks and spiders expect: URL, URLSearchParams, console and fresh random numbers.

import { host, urls } from "./host.js";
import { stringify } from "./json.js";

const PARTS = ["href", "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

class URLSearchParams {
  /** @type {[string, string][]} */
  #own = [];
  /** @type {{ search: string } | undefined} */
  #url;

  /** @param {string | Iterable<[string, unknown]> | Record<string, unknown>} given */
  constructor(given = "") {
    if (given instanceof URL) this.#url = /** @type {any} */ (given);
    else if (typeof given === "string") this.#own = urls.decodeQuery(given.replace(/^\?/, "").toWellFormed());
    else for (const [name, value] of Symbol.iterator in given ? given : Object.entries(given)) this.append(name, value);
  }

  /** @type {[string, string][]} */
  get #pairs() {
    return this.#url ? urls.decodeQuery(this.#url.search.slice(1)) : this.#own;
  }

  set #pairs(pairs) {
    if (this.#url) this.#url.search = urls.encodeQuery(pairs);
    else this.#own = pairs;
  }

  get size() {
    return this.#pairs.length;
  }

  /** @param {string} name */
  getAll(name) {
    return this.#pairs.filter(([found]) => found === name).map(([, value]) => value);
  }

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.get(name) !== null;
  }

  /** @type {(name: string, value: unknown) => void} */
  append(name, value) {
    this.#pairs = [...this.#pairs, [String(name).toWellFormed(), String(value).toWellFormed()]];
  }

  /** @type {(name: string, value: unknown) => void} */
  set(name, value) {
    const first = this.#pairs.findIndex(([found]) => found === name);
    if (first < 0) return this.append(name, value);
    this.#pairs = this.#pairs
      .filter(([found]) => found !== name)
      .toSpliced(first, 0, [name, String(value).toWellFormed()]);
  }

  /** @param {string} name */
  delete(name) {
    this.#pairs = this.#pairs.filter(([found]) => found !== name);
  }

  sort() {
    this.#pairs = this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b));
  }

  /** @param {(value: string, name: string) => void} visit */
  forEach(visit) {
    for (const [name, value] of this) visit(value, name);
  }

  entries() {
    return this.#pairs.values();
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return urls.encodeQuery(this.#pairs);
  }
}

class URL {
  /** @type {Record<string, string>} */
  #parts;

  /** @param {unknown} link @param {unknown} [base] */
  constructor(link, base) {
    try {
      this.#parts = JSON.parse(urls.parse(String(link).toWellFormed(), base === undefined ? null : String(base)));
    } catch {
      throw new TypeError(`${link} is not a valid URL`);
    }
  }

  static {
    for (const part of PARTS) {
      Object.defineProperty(this.prototype, part, {
        get() {
          return this.#parts[part];
        },
        set(value) {
          this.#parts = JSON.parse(urls.change(this.#parts.href, part, String(value).toWellFormed()));
        },
      });
    }
  }

  /** @param {unknown} link @param {unknown} [base] */
  static parse(link, base) {
    try {
      return new URL(link, base);
    } catch {
      return null;
    }
  }

  /** @param {unknown} link @param {unknown} [base] */
  static canParse(link, base) {
    return URL.parse(link, base) !== null;
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    return new URLSearchParams(/** @type {any} */ (this));
  }

  toString() {
    return this.#parts.href;
  }

  toJSON() {
    return this.#parts.href;
  }
}

/** The host cannot be called while the plugin is built, so what is logged then is left out. */
export const running = { now: false };

/** @type {(level: string) => (...values: unknown[]) => void} */
const logger =
  (level) =>
  (...values) => {
    const shown = values.map((value) =>
      value instanceof Object && !(value instanceof Error) ? stringify(value) : String(value),
    );
    if (running.now) host.log(level, shown.join(" ").toWellFormed());
  };

const [debug, info, warn, error] = ["debug", "info", "warning", "error"].map(logger);

// The engine's own generator is part of the snapshot, and would give every run the same numbers.
const { random } = Math;
Math.random = () => (running.now ? host.random() : random());

Object.assign(globalThis, { URL, URLSearchParams, console: { debug, log: info, info, warn, error } });
