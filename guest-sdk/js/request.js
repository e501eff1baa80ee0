// This module defines requests, and their way to the host. One does nothing until it is yielded.

import { forms, output } from "./host.js";
import { sendItem, stringify, utf8 } from "./json.js";

/** @import { Handler, FormOptions } from "./index.d.ts" */

const NO_BODY = new Uint8Array();

/** @param {Handler} handler */
export function nameOf(handler) {
  return typeof handler === "string" ? handler : handler.name.replace(/^bound /, "");
}

/** @param {string} name */
export const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** @param {FormOptions} options */
function fieldsOf({ fields = {}, files = {} }) {
  const pairs = Array.isArray(fields) ? fields : Object.entries(fields);
  const texts = pairs.flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => ({ name, value: utf8(String(one)), file: null })),
  );
  const uploads = Object.entries(files).map(([name, file]) => ({
    name,
    value: bytes(file.content),
    file: [file.name, file.type],
  }));
  return [...texts, ...uploads];
}

/** @param {string | Uint8Array} content */
const bytes = (content) => (typeof content === "string" ? utf8(content) : content);

export class Request {
  /**
   * `target` is a URL, the page's links, or the node of one of its forms.
   * @param {string | { links: string[], nodes: bigint[] } | { form: bigint } | object} target
   * @param {Handler | FormOptions} [options]
   */
  constructor(target, options = {}) {
    if (target == null) throw new TypeError("a request needs a URL");
    /** @type {any} */
    this.target = typeof target === "object" && ("links" in target || "form" in target) ? target : String(target);
    /** @type {FormOptions} */
    this.options = typeof options === "object" ? options : { callback: options };
  }

  send() {
    const { callback, errback, state, json, body, fields, files, multipart, click, headers, cookies, as, ...plain } =
      this.options;
    const sent = new Map(Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value)]));
    let { target } = this;
    let [method, content] = [plain.method, body === undefined ? NO_BODY : bytes(body)];
    /** @type {[string, Uint8Array] | null} */
    let typed = json === undefined ? null : [sent.get("content-type") ?? "application/json", utf8(stringify(json))];
    if (target.form !== undefined) {
      const without = Object.entries(fields ?? {}).flatMap(([name, value]) => (value === null ? [name] : []));
      ({ url: target, body: typed } = forms.submit(target.form, fieldsOf(this.options), stringify({ click, without })));
    } else if (fields || files) {
      if (target.links) throw new TypeError("fields need new Request(url) or response.form(), not a followed link");
      const asBody = method?.toUpperCase() !== "GET";
      ({ url: target, body: typed } = forms.encode(
        target,
        fieldsOf(this.options),
        asBody,
        Boolean(multipart || files),
      ));
    }
    if (typed) {
      sent.set("content-type", typed[0]);
      [method, content] = [method ?? "POST", typed[1]];
    }
    const options = stringify({
      ...Object.fromEntries(Object.entries(plain).map(([name, value]) => [snakeCase(name), value])),
      method,
      callback: callback && nameOf(callback),
      errback: errback && nameOf(errback),
      state,
      errback_state: errback && state,
      role: as === "rules" && callback ? "callback_and_rules" : as,
      headers: sent.size ? [...sent] : undefined,
      cookies: cookies && Object.entries(cookies),
    });
    if (target.links) output.follow(target.links, target.nodes, options, content);
    else output.request(target.toWellFormed(), options, content);
  }
}

/** @param {unknown} value */
export function send(value) {
  if (value instanceof Request) value.send();
  else if (value != null) sendItem(value);
}

/** Refuses the result of an `async` method. @param {any} result */
export function settled(result) {
  if (result instanceof Promise || result?.[Symbol.asyncIterator]) {
    throw new TypeError("there is nothing to wait for in the sandbox; take out `async`, and yield requests");
  }
  return result;
}

/**
 * Returns what a callback gave, whether it returned it or yielded it.
 * @param {any} result @returns {Iterable<unknown>}
 */
export function each(result) {
  return settled(result)?.[Symbol.iterator] ? result : [result];
}
