// This module carries a hook's JSON to the author's method, and back.

import { output } from "./host.js";
import { parse, stringify } from "./json.js";
import { Drop } from "./plugin.js";
import { Request, each, send, settled } from "./request.js";
import { Response, failureOf } from "./response.js";

/** @typedef {(...given: any[]) => any} Method */

/** @param {any} view */
const shown = (view) => ({ ...view, headers: Object.fromEntries(view.headers) });

/** @param {object} [headers] */
const pairsOf = (headers) => Object.entries(headers ?? {}).map(([name, value]) => [name, String(value)]);

/** The host takes no more than this from a middleware, so what else it has set is refused. @param {any} request */
function viewOf(request) {
  if (request instanceof Request) throw new TypeError("a middleware's request is a plain object, such as { url }");
  const { url, method = "GET", headers, body, priority = 0, depth, retries, index, ...others } = request;
  for (const name of Object.keys(others)) {
    const cure = CURES.get(name) ?? "it can set url, method, headers, body and priority";
    throw new TypeError(`a middleware cannot set a request's ${name}; ${cure}`);
  }
  return { url, method, headers: pairsOf(headers), body, priority, depth, retries, index };
}

const CURES = new Map([
  ["proxy", "the operator sets PROXIES"],
  ["cookies", "set headers.cookie"],
]);

/** A method may also hand back what it was given. @param {any} result @param {unknown[]} given */
function action(result, ...given) {
  if (result?.respond)
    return { respond: { status: 200, body: "", ...result.respond, headers: pairsOf(result.respond.headers) } };
  if (result?.reschedule) return { reschedule: viewOf(result.reschedule) };
  if (!(result instanceof Object) || given.includes(result)) return {};
  throw new TypeError("a downloader middleware changes the request in place, or returns { reschedule } or { respond }");
}

/** @type {(method: Method, ...given: unknown[]) => object} */
const decide = (method, ...given) => action(method(...given), ...given);

/** @param {string[]} names @returns {(method: Method, given: any) => void} */
const signal =
  (...names) =>
  (method, given) => {
    for (const value of each(method(...names.map((name) => given[name])))) send(value);
  };

/** The hooks are listed by the name of its method. @type {Record<string, (method: Method, given: any) => unknown>} */
export const HOOKS = {
  shouldFollow: (method, urls) => urls.map((/** @type {string} */ url) => Boolean(method(url))),
  processItem: (method, item) => output.item(stringify(method(item) ?? item)),
  processRequest(method, given) {
    const request = shown(given.request);
    return { ...decide(method, request), request: viewOf(request) };
  },
  processResponse: (method, { request, url, status }) => decide(method, shown(request), new Response(url, status)),
  processFailure: (method, { request, failure }) => decide(method, shown(request), failureOf(failure)),
  processInput: (method, { url, status }) => void method(new Response(url, status)),
  processOutput(method, { url, status, items, requests }) {
    const produced = { items, requests: requests.map(shown) };
    const result = method(status ? new Response(url, status) : null, produced);
    if (result instanceof Object && ![produced, produced.items, produced.requests].includes(result)) {
      throw new TypeError("processOutput changes output.items and output.requests, and returns nothing");
    }
    return { items: produced.items, requests: produced.requests.map(viewOf) };
  },
  engineStarted: signal(),
  engineStopped: signal(),
  spiderOpened: signal(),
  spiderIdle: signal(),
  spiderClosed: signal("reason"),
  spiderError: signal("url", "reason"),
  requestScheduled: signal("url"),
  requestDropped: signal("url", "reason"),
  responseReceived: signal("url", "status"),
  itemScraped: signal("item"),
  itemDropped: signal("item", "reason"),
  itemError: signal("item", "reason"),
};

/** @param {any} plugin @param {string} name @param {string} input */
export function call(plugin, name, input) {
  try {
    const answer = HOOKS[name]((...given) => settled(plugin[name](...given)), parse(input));
    return answer === undefined ? "" : stringify(answer);
  } catch (error) {
    if (error instanceof Drop) return stringify({ drop: error.message });
    throw error;
  }
}
