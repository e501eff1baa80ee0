// This module holds the results of queries. The document stays in the host, and a selection is a list of numbers.

import { content, document, extract } from "./host.js";
import { parse, stringify } from "./json.js";
import { parseNumber, parsePrice } from "./prices.js";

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
    const flags = pattern instanceof RegExp ? pattern.flags.replace(/[^ims]/g, "") : "";
    return extract.re(this.ids, (flags && `(?${flags})`) + (pattern instanceof RegExp ? pattern.source : pattern));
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

  [Symbol.iterator]() {
    return this.ids.map((id) => new Selection([id])).values();
  }
}

/** @param {string} text */
export const parseHtml = (text) => new Selection([document.parseHtml(text.toWellFormed())]);

/** @param {string} text */
export const parseXml = (text) => new Selection([document.parseXml(text.toWellFormed())]);
