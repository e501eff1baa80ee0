// Write wasmcrawl spiders in JavaScript. index.d.ts describes all of this.

import "./globals.js";

export { Component, Drop, Spider, count, store } from "./plugin.js";
export { parseNumber, parsePrice } from "./prices.js";
export { Request } from "./request.js";
export { parseHtml, parseXml } from "./selection.js";
export { steps } from "./steps.js";
