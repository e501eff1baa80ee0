// This module implements the plugin's exports, in terms of the author's class.

import { running } from "./globals.js";
import { HOOKS, call } from "./hooks.js";
import { declarations, host } from "./host.js";
import { parse, stringify } from "./json.js";
import { Component, Spider } from "./plugin.js";
import { each, send, settled, snakeCase } from "./request.js";
import { Response, failureOf, ruleOf } from "./response.js";

/** Returns the message, with the author's file and line. The compiler shows plugins/ as the root. @param {any} error */
function described(error) {
  const place = /[( ](\/(?!(?:[^():]*\/)?node_modules\/)[^():]+:\d+)/.exec(error?.stack ?? "");
  return `${error?.payload ?? error}${place ? ` (at plugins${place[1]})` : ""}`.toWellFormed();
}

/** @template {any[]} A @template T @param {(...given: A) => T} act @returns {(...given: A) => T} */
const reported =
  (act) =>
  (...given) => {
    try {
      return act(...given);
    } catch (error) {
      throw described(error);
    }
  };

/** @param {object} plugin */
function methodsOf(plugin) {
  /** @type {string[]} */
  const names = [];
  for (let holder = plugin; holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    const properties = Object.entries(Object.getOwnPropertyDescriptors(holder));
    names.push(...properties.filter(([, { value }]) => typeof value === "function").map(([name]) => name));
  }
  return [...new Set(names)].filter((name) => !["constructor", "init", "start"].includes(name));
}

const SCRAPYS_NAMES = {
  allowed_domains: "allowedDomains",
  custom_settings: "settings",
  customSettings: "settings",
  should_follow: "shouldFollow",
  sitemap_follow: "sitemapFollow",
  sitemap_rules: "sitemapRules",
};

/** Returns what a spider declares, by the manifest's names. @param {any} spider @returns {Record<string, any>} */
function declarationsOf(spider) {
  for (const [wrong, right] of Object.entries(SCRAPYS_NAMES)) {
    if (wrong in spider && !(right in spider)) throw new TypeError(`${wrong} would have no effect: write ${right}`);
  }
  const { allowedDomains = [] } = spider;
  if (!Array.isArray(allowedDomains)) throw new TypeError("allowedDomains must be an array");
  return {
    allowed_domains: allowedDomains,
    settings: spider.settings ?? {},
    namespaces: spider.namespaces ?? {},
    rules: spider.rules?.map(ruleOf) ?? [],
    sitemap_rules: spider.sitemapRules?.map(ruleOf) ?? [],
    sitemap_follow: ruleOf({ allow: spider.sitemapFollow ?? [] }).allow,
    may_leave_domains: spider.mayLeaveDomains ?? false,
    stateless: spider.stateless ?? false,
  };
}

/** @param {any} plugin */
function describe(plugin) {
  const isSpider = plugin instanceof Spider;
  const { name = "", ...declared } = /** @type {any} */ (plugin);
  const { allowed_domains: allowedDomains = [], ...spiders } = isSpider ? declarationsOf(plugin) : {};
  const methods = methodsOf(plugin);
  const taken = Object.entries((isSpider ? declared.arguments : declared.settings) ?? {});
  const details = {
    hooks: methods.filter((method) => Object.hasOwn(HOOKS, method)).map(snakeCase),
    arguments: taken.map(([name, value]) => ({
      name,
      required: value === undefined,
      secret: Boolean(declared.secretArguments?.includes(name)),
    })),
    stateless: declared.stateless,
    ...(isSpider && {
      start_urls: declared.startUrls,
      callbacks: methods.filter((method) => !Object.hasOwn(HOOKS, method)),
      ...spiders,
    }),
  };
  return { kind: isSpider ? "spider" : "component", name, allowedDomains, details: stringify(details) };
}

/** Text from the command line takes the type of the default. @param {string} name @param {any} value @param {unknown} usual */
function typed(name, value, usual) {
  if (typeof value !== "string" || usual == null || typeof usual === "string") return value;
  if (Array.isArray(usual) && !value.startsWith("["))
    return value
      .split(",")
      .map((entry) => entry.trim())
      .filter(Boolean);
  try {
    return parse(value);
  } catch {
    throw new TypeError(`${name} must be like ${stringify(usual)}`);
  }
}

/**
 * Returns the operator's URLs, or else the spider's own as they now are.
 * @param {any} spider @returns {Iterable<string>}
 */
function startUrls(spider) {
  if (typeof spider.startUrls === "string") throw new TypeError("startUrls must be an array");
  const operators = host.operatorsUrls();
  return (operators.length ? operators : (spider.startUrls ?? []))[Symbol.iterator]();
}

/** Runs while the plugin is built. @param {any} Plugin the default export of main.js */
export function exportsOf(Plugin) {
  if (!(Plugin?.prototype instanceof Spider || Plugin?.prototype instanceof Component)) {
    throw new TypeError("main.js must have `export default class … extends Spider`, or `extends Component`");
  }
  const sample = new Plugin();
  const [description, builtMethods] = [describe(sample), methodsOf(sample)];
  const isSpider = description.kind === "spider";
  /** This map holds what the host has been told, each part as JSON. @type {Map<string, string>} */
  const told = new Map();
  /** @type {any} */
  let plugin;
  /**
   * This holds the start requests that are still to come, and how many have gone.
   * @type {{ requests: Iterator<unknown>, taken: number } | null}
   */
  let starts = null;

  function create() {
    running.now = true;
    plugin = new Plugin();
    if (isSpider) changes();
    const values = (isSpider ? plugin.arguments : plugin.settings) ?? {};
    for (const name of Object.keys(values)) {
      const text = host.argument(name);
      if (text !== null) values[name] = typed(name, isSpider ? text : parse(text), values[name]);
    }
    const takesPart = settled(plugin.init?.()) !== false;
    const late = methodsOf(plugin).find((name) => Object.hasOwn(HOOKS, name) && !builtMethods.includes(name));
    if (late) throw new TypeError(`${late} would never be called: make it a method of the class`);
    amend();
    return takesPart;
  }

  /** Returns the parts of what the spider declares that differ from the last time. */
  function changes() {
    const changed = Object.entries(declarationsOf(plugin)).filter(([name, now]) => stringify(now) !== told.get(name));
    for (const [name, now] of changed) told.set(name, stringify(now));
    return changed;
  }

  /** The host takes a spider's changes to what it declares during `init`, and refuses them later. */
  function amend() {
    const changed = isSpider ? changes() : [];
    if (changed.length) declarations.amend(stringify(Object.fromEntries(changed)));
  }

  /** @param {string} hook @param {string} input */
  function callHook(hook, input) {
    if (hook === "init") return String(create());
    const answer = call(plugin, methods[hook], input);
    if (hook === "spider_opened") amend();
    return answer;
  }

  /** @param {string} name @param {unknown} event @param {string} state */
  function handle(name, event, state) {
    for (const value of each(plugin[name](event, parse(state) ?? undefined))) send(value);
  }

  /** @param {bigint} skip @param {number} limit */
  function start(skip, limit) {
    const kept =
      starts && starts.taken <= skip
        ? starts
        : { requests: each(plugin.start(startUrls(plugin)))[Symbol.iterator](), taken: 0 };
    starts = null;
    for (let next; kept.taken < Number(skip) + limit && !(next = kept.requests.next()).done; kept.taken++) {
      if (kept.taken >= skip) send(next.value);
    }
    amend();
    starts = kept;
    return Math.max(kept.taken - Number(skip), 0);
  }

  const methods = Object.fromEntries(Object.keys(HOOKS).map((method) => [snakeCase(method), method]));
  return {
    manifest: { describe: () => description },
    spider: {
      init: reported(() => void create()),
      start: reported(start),
      callback: reported((name, state, url, status) => handle(name, new Response(url, status), state)),
      errback: reported((name, state, failure) => handle(name, failureOf(JSON.parse(failure)), state)),
    },
    hooks: {
      call: reported(callHook),
    },
  };
}
