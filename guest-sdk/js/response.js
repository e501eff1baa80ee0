// This module holds what callbacks and errbacks are handed.

import { browser, content, extract, response } from "./host.js";
import { parse, stringify } from "./json.js";
import { Request, nameOf, snakeCase } from "./request.js";
import { Queryable, Selection } from "./selection.js";

/** @import { CsvLayout, FormOptions, Handler, Link, Rule } from "./index.d.ts" */

/** Returns a rule as the host takes it. @param {Rule} rule */
export function ruleOf({ callback, files, follow, ...lists }) {
  const source = (/** @type {string | RegExp} */ one) =>
    one instanceof RegExp ? (one.ignoreCase ? "(?i)" : "") + one.source : one;
  const entries = Object.entries(lists).map(([name, given]) => [snakeCase(name), [given].flat().map(source)]);
  return { ...Object.fromEntries(entries), files, follow, callback: callback && nameOf(callback) };
}

export class Response extends Queryable {
  /** @param {string} url @param {number} status */
  constructor(url, status) {
    super([0n]);
    this.url = url;
    this.status = status;
  }

  get depth() {
    return JSON.parse(response.details()).depth;
  }

  get method() {
    return JSON.parse(response.details()).method;
  }

  get encoding() {
    return JSON.parse(response.details()).encoding;
  }

  get redirects() {
    return JSON.parse(response.details()).redirects;
  }

  /** @returns {[string, string][]} */
  headers() {
    return response.headers();
  }

  /** @param {string} name */
  header(name) {
    return this.headers().find(([found]) => found === name.toLowerCase())?.[1] ?? null;
  }

  bytes() {
    return response.body();
  }

  text() {
    return response.text();
  }

  json() {
    return parse(this.text());
  }

  /** @param {string} link */
  urljoin(link) {
    return response.urljoin(link.toWellFormed());
  }

  /** @param {Link | Iterable<Link>} given @param {Handler | FormOptions} [options] */
  follow(given, options) {
    /** @type {any[]} */
    const all =
      given instanceof Selection || typeof given === "string" || !(Symbol.iterator in Object(given))
        ? [given]
        : [.../** @type {any} */ (given)];
    const links = all.flatMap((link) => (link == null || link instanceof Selection ? [] : String(link).toWellFormed()));
    return new Request({ links, nodes: all.flatMap((link) => (link instanceof Selection ? link.ids : [])) }, options);
  }

  /** @param {string | Selection} query @param {FormOptions} [options] */
  form(query, options) {
    const [form] = (typeof query === "string" ? this.css(query) : query).ids;
    if (form === undefined) throw new Error(`no form matches \`${query}\``);
    return new Request({ form }, options);
  }

  links(rule = {}) {
    return extract.links(stringify(ruleOf(rule)));
  }

  article() {
    return JSON.parse(content.article());
  }

  schemaOrg(type = "", { nested = false } = {}) {
    return parse(extract.schemaOrg(type, nested));
  }

  openGraph() {
    /** @type {Record<string, string[]>} */
    const tags = Object.create(null);
    for (const [name, value] of extract.openGraph()) (tags[name] ??= []).push(value);
    return tags;
  }

  sitemap() {
    const entries = JSON.parse(extract.sitemap());
    return entries.map((/** @type {any} */ { url, lastmod, is_sitemap }) => ({ url, lastmod, isSitemap: is_sitemap }));
  }

  jsonReplies() {
    return browser
      .jsonReplies()
      .map((/** @type {any} */ { body, ...facts }) => ({ ...facts, text: body, json: () => parse(body) }));
  }

  scriptResults() {
    return browser.scriptResults().map((/** @type {string} */ json) => parse(json));
  }

  screenshots() {
    return browser.screenshots();
  }

  saveScreenshot(index = 0) {
    return browser.saveScreenshot(index);
  }

  /** @param {CsvLayout} layout */
  *csv({ separator, headerLine, columns } = {}) {
    const reader = extract.csvOpen(stringify({ separator, header_line: headerLine, columns }));
    for (let batch; (batch = extract.csvRows(reader)).length;) yield* JSON.parse(`[${batch}]`);
  }
}

/** @param {{ url: string, status: number | null }} facts */
export function failureOf(facts) {
  return { ...facts, response: facts.status ? new Response(facts.url, facts.status) : null };
}
