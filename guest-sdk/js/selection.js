// This module holds the results of queries. The document stays in the host, and a selection is a list of numbers.

import { content, document, extract } from "./host.js";
import { parse, stringify } from "./json.js";
import { parseNumber, parsePrice } from "./prices.js";
import { Rows, askSingly } from "./rows.js";

/** A queryable is what a response and a selection can both be asked. */
export class Queryable {
  /** @param {bigint[]} ids */
  constructor(ids) {
    this.ids = ids;
  }

  /** @param {string} query */
  css(query) {
    return new Selection(document.css(this.ids, query));
  }

  /** @param {string} query @param {Record<string, unknown>} [variables] */
  xpath(query, variables) {
    return new Selection(document.xpath(this.ids, query, variables ? stringify({ variables }) : ""));
  }

  /** @param {string | RegExp} pattern @returns {string[]} */
  re(pattern) {
    if (!(pattern instanceof RegExp)) return extract.re(this.ids, `${pattern}`);
    const flags = (pattern.ignoreCase ? "i" : "") + (pattern.multiline ? "m" : "") + (pattern.dotAll ? "s" : "");
    return extract.re(this.ids, (flags && `(?${flags})`) + pattern.source);
  }

  /** @param {string | RegExp} pattern */
  reFirst(pattern) {
    return this.re(pattern)[0] ?? null;
  }

  js(marker = "") {
    const text = extract.jsLiteral(this.ids, marker);
    if (text === null) throw new Error(`no script gives a literal to \`${marker}\``);
    return parse(text);
  }

  toJSON() {
    throw new TypeError("a response or a selection is not data; take .get(), .getAll() or .text() of it");
  }
}

export class Selection extends Queryable {
  get length() {
    return this.ids.length;
  }

  /** @returns {string | null} */
  get() {
    return this.ids.length ? document.values([this.ids[0]])[0] : null;
  }

  /** @returns {string[]} */
  getAll() {
    return this.ids.length ? document.values(this.ids) : [];
  }

  /** @returns {string | null} */
  text() {
    return document.texts(this.ids.slice(0, 1))[0] ?? null;
  }

  /** @returns {string[]} */
  texts() {
    return document.texts(this.ids);
  }

  /** @returns {string} */
  markdown() {
    return content.markdown(this.ids, null);
  }

  /** @returns {Record<string, string>[]} */
  rows() {
    return content.rows(this.ids).map((/** @type {string} */ row) => JSON.parse(row));
  }

  /** @param {string} [decimal] */
  number(decimal) {
    return parseNumber(this.text(), decimal);
  }

  /** @param {string} [decimal] */
  price(decimal) {
    return parsePrice(this.text(), decimal);
  }

  /** @param {string} name @returns {string | null} */
  attr(name) {
    return this.ids.length ? document.attribute(this.ids[0], name) : null;
  }

  /** @returns {Record<string, string>} */
  attrs() {
    return Object.fromEntries(this.ids.length ? document.attributes(this.ids[0]) : []);
  }

  /** @returns {string | null} */
  name() {
    return this.ids.length ? document.name(this.ids[0]) : null;
  }

  /** @param {number} place */
  at(place) {
    const id = this.ids.at(place);
    return new Selection(id === undefined ? [] : [id]);
  }

  /** @template T @param {(node: Selection, place: number) => T} change */
  map(change) {
    return [...this].map(change);
  }

  /** @returns {IterableIterator<Selection>} */
  [Symbol.iterator]() {
    const { ids } = this;
    if (ids.length < 2) return ids.map((id) => new Selection([id])).values();
    const rows = new Rows(ids);
    return ids.map((id, place) => new Row(id, rows, place)).values();
  }
}

/** A row is one member of a selection, whose queries may have been answered with its neighbours'. */
class Row extends Selection {
  #rows;
  #place;

  /** @param {bigint} id @param {Rows} rows @param {number} place */
  constructor(id, rows, place) {
    super([id]);
    this.#rows = rows;
    this.#place = place;
  }

  /** @param {"css" | "xpath"} language @param {string} query @returns {Selection} */
  #select(language, query) {
    const answer = this.#rows.answer(this.#place, language, query);
    if (answer == null) return super[language](query);
    if (typeof answer !== "string" && typeof answer[0] !== "string") return new Selection(answer.map(BigInt));
    const texts = Object.create(Texts.prototype);
    texts.found = answer;
    texts.source = [this.ids, language, query];
    return texts;
  }

  /** @param {string} query */
  css(query) {
    return this.#select("css", query);
  }

  /** @param {string} query @param {Record<string, unknown>} [variables] */
  xpath(query, variables) {
    return variables ? super.xpath(query, variables) : this.#select("xpath", query);
  }
}

/** These are the strings that a row's query has found. Its nodes are asked for only if they are needed. */
class Texts extends Selection {
  /** @type {string | string[]} */
  found = [];
  /** @type {[bigint[], "css" | "xpath", string]} */
  source = [[], "css", ""];

  // @ts-expect-error An instance is made without its constructor, which would set this.
  get ids() {
    const [row, language, query] = this.source;
    askSingly(query);
    const { ids } = new Selection(row)[language](query);
    Object.defineProperty(this, "ids", { value: ids });
    return ids;
  }

  get length() {
    return typeof this.found === "string" ? 1 : this.found.length;
  }

  get() {
    return typeof this.found === "string" ? this.found : this.found[0];
  }

  getAll() {
    return typeof this.found === "string" ? [this.found] : [...this.found];
  }
}

/** @param {string} text */
export const parseHtml = (text) => new Selection([document.parseHtml(text.toWellFormed())]);

/** @param {string} text */
export const parseXml = (text) => new Selection([document.parseXml(text.toWellFormed())]);
