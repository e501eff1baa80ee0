// From a hook's JSON to the author's method, and back.

import { output } from "./host.js";
import { parse, stringify } from "./json.js";
import { Drop } from "./plugin.js";
import { each, send } from "./request.js";
import { Response, failureOf } from "./response.js";

/** @typedef {(...given: any[]) => any} Method */

/** @param {any} view */
const shown = (view) => ({ ...view, headers: Object.fromEntries(view.headers) });

/** @param {any} request */
const viewOf = (request) => ({
  method: "GET",
  priority: 0,
  ...request,
  headers: Object.entries(request.headers ?? {}).map(([name, value]) => [name, String(value)]),
});

/** @param {any} result */
function action(result) {
  if (result?.respond)
    return { respond: { status: 200, body: "", ...result.respond, headers: viewOf(result.respond).headers } };
  return result?.reschedule ? { reschedule: viewOf(result.reschedule) } : {};
}

/** @param {string[]} names @returns {(method: Method, given: any) => void} */
const signal =
  (...names) =>
  (method, given) => {
    for (const value of each(method(...names.map((name) => given[name])))) send(value);
  };

/** Each by the name of its method. @type {Record<string, (method: Method, given: any) => unknown>} */
export const HOOKS = {
  shouldFollow: (method, urls) => urls.map((/** @type {string} */ url) => Boolean(method(url))),
  processItem: (method, item) => output.item(stringify(method(item) ?? item)),
  processRequest(method, given) {
    const request = shown(given.request);
    return { ...action(method(request)), request: viewOf(request) };
  },
  processResponse: (method, { request, url, status }) => action(method(shown(request), new Response(url, status))),
  processFailure: (method, { request, failure }) => action(method(shown(request), failureOf(failure))),
  processInput: (method, { url, status }) => void method(new Response(url, status)),
  processOutput(method, { url, status, items, requests }) {
    const produced = { items, requests: requests.map(shown) };
    method(status ? new Response(url, status) : null, produced);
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
    const answer = HOOKS[name](plugin[name].bind(plugin), parse(input));
    return answer === undefined ? "" : stringify(answer);
  } catch (error) {
    if (error instanceof Drop) return stringify({ drop: error.message });
    throw error;
  }
}
