// Runs the JavaScript SDK against a stand-in for the host, and prints the fields that it reads and writes.
//
// host/plugin/schema_tests.rs passes a sample of each message that the host writes, and compares the report with
// wit/plugin.schema.json. The SDK passes on many fields without naming them, so the plugins below use whichever
// fields index.d.ts declares.

import { readFileSync } from "node:fs";
import { register } from "node:module";
import process from "node:process";

const { parse, stringify } = JSON;
const SAMPLES = parse(process.argv[2]);
const [read, wrote] = [{}, []];

/** Wraps a message so that it notes each field that is asked of it, whether or not it has that field. */
function watched(_, value) {
  if (!value?.$message) return value;
  const { $message: message, ...fields } = value;
  const get = (_, name) => ((read[message] ??= new Set()).add(name), fields[name]);
  return new Proxy(fields, { get });
}

function note(message, text, result) {
  if (text) wrote.push([message, parse(text)]);
  return result;
}

JSON.parse = (text) => parse(text, watched);
JSON.stringify = (all, replace = (_, value) => value) =>
  stringify(all, (key, value) => (value === undefined ? "$unset" : replace(key, value)));

globalThis.imports = {
  bulk: { hasLongNumber: () => false },
  host: { argument: () => null },
  declarations: { amend: (changes) => note("amendments", changes) },
  urls: { parse: () => SAMPLES["url-attributes"] },
  response: { details: () => SAMPLES["response-details"] },
  document: { css: () => [1n], xpath: (scope, query, bindings) => note("xpath-bindings", bindings, []) },
  extract: {
    links: (rule) => note("rule", rule),
    sitemap: () => `[${SAMPLES["sitemap-entry"]}]`,
    csvOpen: (layout) => note("csv-layout", layout),
    csvRows: () => [],
  },
  forms: { submit: (node, fields, choices) => note("form-choices", choices, { url: "a", body: null }) },
  output: { request: (url, options) => note("request-options", options) },
};

/** Resolves each of the host's interfaces to its stand-in. It runs on the loader's own thread. */
function resolve(specifier, context, next) {
  const [, name] = /^wasmcrawl:plugin\/(\w+)/.exec(specifier) ?? [];
  return next(name ? `data:text/javascript,export default imports.${name}` : specifier, context);
}
register(`data:text/javascript,${encodeURIComponent(`export ${resolve}`)}`);
const { Component, Drop, Request, Spider, steps } = await import("../../guest-sdk/js/index.js");
const { exportsOf } = await import("../../guest-sdk/js/exports.js");

const TYPES = readFileSync("guest-sdk/js/index.d.ts", "utf8").replace(/\/\*.*?\*\/|\/\/[^\n]*/gs, "");

/** Returns the name and the type of each property that index.d.ts gives an interface or a class. */
function declared(name) {
  const [, body] = new RegExp(`^export (?:interface|class) ${name} .*?^(.*?)^}`, "ms").exec(TYPES);
  return [...body.matchAll(/^ {2}(?:readonly )?(\w+)\??: (.*);/gm)].map(([, property, type]) => [property, type]);
}

const namesIn = (name) => declared(name).map(([property]) => property);

/** Returns an object with a value for each declared property. */
function filled(name) {
  const valueOf = (type) => {
    if (type === "Step[]") {
      const texts = [steps.waitFor, steps.click, steps.hover, steps.press, steps.clickUntilGone, steps.run];
      const others = [steps.wait(1), steps.fill("a", 1), steps.scrollToEnd(), steps.screenshot({ fullPage: true })];
      return [...texts.map((step) => step("a")), ...others];
    }
    if (type === "Rule[]") return [filled("Rule")];
    if (type.endsWith("[]") && !type.startsWith("Record")) return [valueOf(type.slice(0, -2))];
    if (type.startsWith("Record")) return type.includes("{") ? {} : { a: "a" };
    return { boolean: true, number: 200 }[type] ?? /^"(\w+)"/.exec(type)?.[1] ?? "a";
  };
  return Object.fromEntries(declared(name).map(([property, type]) => [property, valueOf(type)]));
}

class Links extends Spider {
  name = "links";
  startUrls = filled("Spider").startUrls;
  arguments = { a: "a" };

  init() {
    const { allowedDomains, namespaces, rules, sitemapRules, sitemapFollow } = filled("Spider");
    Object.assign(this, { allowedDomains, namespaces, rules, sitemapRules, sitemapFollow });
  }

  *parse(response) {
    const url = new URL("a");
    Object.getOwnPropertyNames(URL.prototype).forEach((name) => url[name]);
    namesIn("Response").forEach((name) => response[name]);
    response.xpath("$a", { a: 1 });
    response.links(filled("Rule"));
    response.sitemap();
    yield* response.csv(filled("CsvLayout"));
    yield new Request("a", filled("Options"));
    yield response.form("form", filled("FormOptions"));
  }

  fail() {}
}

class Middleware extends Component {
  name = "middleware";

  processRequest() {}

  processResponse() {
    return { respond: {} };
  }

  processFailure(request) {
    return { reschedule: request };
  }

  processInput() {
    throw new Drop("a");
  }

  processOutput() {}

  itemDropped() {}
}

const [{ spider, manifest }, middleware] = [exportsOf(Links), exportsOf(Middleware)];
note("manifest-details", manifest.describe().details);
spider.init();
spider.callback("parse", "null", "a", 200);
spider.errback("fail", "null", SAMPLES.failure);
middleware.hooks.call("init", "");
const { details } = middleware.manifest.describe();
note("manifest-details", details);
for (const hook of parse(details).hooks) note("hook-answer", middleware.hooks.call(hook, SAMPLES["hook-input"]));

const report = [
  ...Object.entries(read).map(([message, fields]) => [message, [...fields]]),
  ["article", namesIn("Article")],
  // The SDK adds a failure's `response`, and does not declare a request's `index`.
  ["failure", namesIn("Failure").filter((name) => name !== "response")],
  ["hook-request", [...namesIn("Outgoing"), "index"]],
];
process.stdout.write(stringify({ read: report, wrote }));
