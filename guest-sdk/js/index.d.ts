/**
 * Write wasmcrawl spiders in JavaScript. A plugin has no network, files or environment: it is handed
 * a response, and yields items and further requests. `URL`, `URLSearchParams` and `console` are global.
 */

/** A handler is a method of the spider, or its name. */
export type Handler = string | ((...given: any[]) => unknown);
/** A pattern is a regular expression in the syntax of Rust's `regex` crate, which has no look-around. */
export type Pattern = string | RegExp;
/** A link is text, a `URL`, or selected elements, texts or attributes. `null` is no link. */
export type Link = string | { href: string } | Selection | null | undefined;
type OneOrMore<T> = T | T[];

export interface Options {
  /** The callback is `parse` by default. */
  callback?: Handler;
  /** The errback is called if the request fails for good. */
  errback?: Handler;
  /** The state travels as JSON, and is the second parameter of the callback and the errback. */
  state?: unknown;
  /** The method is GET by default, or POST if there is `json`, `fields` or `files`. */
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  json?: unknown;
  cookies?: Record<string, string>;
  /** The jar is a separate set of cookies, which the requests of its callback inherit. */
  cookieJar?: string;
  /** A higher priority goes first. */
  priority?: number;
  /** These statuses beyond 2xx also reach the callback. */
  acceptStatuses?: number[];
  /** The timeout is in seconds. It can only shorten `DOWNLOAD_TIMEOUT`. */
  timeout?: number;
  /** Has the spider's `rules` or `sitemapRules` handle the response. */
  as?: "rules" | "sitemap";
  /** This says whether the page is read in a browser, whatever `RENDER` says. */
  render?: "always" | "auto" | "off";
  /** These are taken in the browser before the page is read. A request with steps is always rendered. */
  steps?: Step[];
  dontFilter?: boolean;
  dontRedirect?: boolean;
  dontRetry?: boolean;
  dontCache?: boolean;
  allowOffsite?: boolean;
}

export interface FormOptions extends Options {
  /** The fields go in the query of a GET, or else in the body. `null` leaves out one of a page's own fields. */
  fields?: Record<string, unknown> | [string, unknown][];
  files?: Record<string, { name: string; type: string; content: string | Uint8Array }>;
  multipart?: boolean;
  /** This is CSS for the button to press in place of the form's first, or "" for none. */
  click?: string;
}

export class Request {
  constructor(url: string | { href: string }, options?: Handler | FormOptions);
}

/** A step is one thing to do in the browser. `steps` makes them. */
export type Step = Record<string, object>;
/** The timeout is in seconds, and replaces `RENDER_MAX_WAIT`. */
type Waiting = { timeout?: number };

/** A selector is CSS, an XPath that begins with `//`, or `text=` and an element's text. */
export const steps: {
  waitFor(selector: string, options?: Waiting & { state?: "attached" | "visible" | "hidden" | "detached" }): Step;
  wait(seconds: number): Step;
  click(selector: string, options?: Waiting): Step;
  hover(selector: string, options?: Waiting): Step;
  /** Replaces a field's text, chooses a `select`'s option, or sets a checkbox to `true` or `false`. */
  fill(selector: string, value: string | number | boolean, options?: Waiting): Step;
  /** Presses a key, such as `Enter` or `Control+A`, in an element or else wherever the focus is. */
  press(key: string, options?: Waiting & { selector?: string }): Step;
  /** Scrolls until no more comes, or until more has come `limit` times. */
  scrollToEnd(options?: { limit?: number }): Step;
  /** Clicks an element until it is gone, hidden or disabled, or `limit` times. */
  clickUntilGone(selector: string, options?: { limit?: number }): Step;
  /** Runs the source of an expression or a function in the page. The spider must set `mayLeaveDomains`. */
  run(script: string): Step;
  screenshot(options?: { fullPage?: boolean }): Step;
};

/** This is the answer to a request that a rendered page's script has made. */
export interface JsonReply {
  url: string;
  method: string;
  status: number;
  text: string;
  json(): any;
}

export interface Rule {
  allow?: OneOrMore<Pattern>;
  deny?: OneOrMore<Pattern>;
  domains?: OneOrMore<string>;
  withinCss?: OneOrMore<string>;
  withinXpath?: OneOrMore<string>;
  /** Takes links to files such as PDFs too. */
  files?: boolean;
  /** Without a callback, a link is only followed. */
  callback?: Handler;
  /** Applies the rules to the callback's pages too. */
  follow?: boolean;
}

export interface CsvLayout {
  separator?: string;
  headerLine?: number;
  columns?: string[];
}

/** An article is a page's main content, with the facts that the page gives about itself. It can be an item as it is. */
export interface Article {
  url: string;
  title: string | null;
  description: string | null;
  author: string | null;
  /** The date of publication is in ISO 8601, with a time if the page gives one. */
  published: string | null;
  /** The language is a tag such as `en` or `pt-BR`. */
  language: string | null;
  markdown: string;
  text: string;
}

export interface Price {
  amount: number;
  /** The currency is a sign or a code, as the text writes it. */
  currency: string | null;
}

/** A decimal mark says how to read `1.299` and `1,299`. With none, both are 1299. */
export type DecimalMark = "." | ",";

/** Returns the first number in a text, in the spelling of most locales. */
export function parseNumber(text: string | null | undefined, decimal?: DecimalMark): number | null;
/** Returns the first number that has a currency beside it, such as `1.299,00 €`, or else the first number. */
export function parsePrice(text: string | null | undefined, decimal?: DecimalMark): Price | null;

interface Queryable {
  /** `::text` and `::attr(name)` at the end select texts and attributes. */
  css(query: string): Selection;
  xpath(query: string, variables?: Record<string, unknown>): Selection;
  /** Returns the matches, or each match's groups if it has any. */
  re(pattern: Pattern): string[];
  reFirst(pattern: Pattern): string | null;
  /** Returns the literal that a script assigns or passes to `marker`, such as `window.STATE`. */
  js(marker?: string): any;
}

/** A selection holds nodes in document order. It cannot outlive its callback. Each node is a selection of one. */
export interface Selection extends Queryable, Iterable<Selection> {
  readonly length: number;
  /** Returns the first as a string: a text, an attribute, or an element's markup. */
  get(): string | null;
  getAll(): string[];
  /** Returns the text that a reader would see in the first, tidied. */
  text(): string | null;
  texts(): string[];
  /** Returns all of the nodes as one text of Markdown, with absolute links. */
  markdown(): string;
  /** Returns the rows of these tables, by their headings. Cells stay text. */
  rows(): Record<string, string>[];
  /** These two read the visible text of the first. */
  number(decimal?: DecimalMark): number | null;
  price(decimal?: DecimalMark): Price | null;
  attr(name: string): string | null;
  attrs(): Record<string, string>;
  name(): string | null;
  at(place: number): Selection;
  map<T>(change: (node: Selection, place: number) => T): T[];
}

export function parseHtml(text: string): Selection;
export function parseXml(text: string): Selection;

export interface Response extends Queryable {
  /** This is the URL after all redirects. */
  readonly url: string;
  readonly status: number;
  readonly depth: number;
  readonly method: string;
  readonly encoding: string;
  readonly redirects: string[];
  header(name: string): string | null;
  headers(): [string, string][];
  bytes(): Uint8Array;
  text(): string;
  /** A whole number that a double cannot hold is a `bigint`. */
  json(): any;
  urljoin(link: string): string;
  /** Returns one value to yield, which requests every link that is given. */
  follow(links: Link | Iterable<Link>, options?: Handler | Options): Request;
  /** Submits a form as a browser would. The query selects it or one of its controls. */
  form(query: string | Selection, options?: FormOptions): Request;
  links(rule?: Rule): string[];
  article(): Article;
  schemaOrg(type?: string, options?: { nested?: boolean }): any[];
  openGraph(): Record<string, string[]>;
  sitemap(): { url: string; lastmod: string | null; isSitemap: boolean }[];
  csv(layout?: CsvLayout): Iterable<Record<string, string>>;
  /** Returns the JSON that a rendered page has fetched, in the order in which it asked. */
  jsonReplies(): JsonReply[];
  /** Returns the value of each `run` step. */
  scriptResults(): any[];
  /** Returns the PNG file of each `screenshot` step. */
  screenshots(): Uint8Array[];
  /** Saves one of those, counted from 0, and returns its path within `FILES_STORE`. */
  saveScreenshot(index?: number): string;
}

export interface Failure {
  url: string;
  /** The cause is a short name such as `status`, `timeout`, `dns` or `robots_forbidden`. */
  cause: string;
  message: string;
  status: number | null;
  response: Response | null;
}

/** A callback's output is requests, and items, which are any other objects. */
export type Output = Iterable<object | null | undefined> | object | void;

/** A spider is the default export of `main.js`. Its other methods are callbacks, and `parse` is the first. */
export class Spider {
  name: string;
  /** The spider may crawl these domains, each with its subdomains. Empty allows every public host. */
  allowedDomains?: string[];
  startUrls?: string[];
  /**
   * This declares what `-a` may set, with the defaults, whose types the values take. `undefined` makes one
   * required.
   */
  arguments?: Record<string, any>;
  /** These arguments are kept out of recordings, beyond those with names such as `password`. */
  secretArguments?: string[];
  /** These are the spider's own settings, such as `{ DEPTH_LIMIT: 3 }`. */
  settings?: Record<string, unknown>;
  namespaces?: Record<string, string>;
  /** These rules are for the links of the start pages, and of the pages that they lead to. */
  rules?: Rule[];
  /** If there are any, the start URLs are sitemaps or robots.txt files. */
  sitemapRules?: Rule[];
  sitemapFollow?: Pattern[];
  mayLeaveDomains?: boolean;
  /** Lets callbacks run on all cores, each core with an instance of its own. */
  stateless?: boolean;

  /** Runs once `arguments` has its values. It may narrow `allowedDomains`, and set `startUrls` and the rules. */
  init?(): void;
  /** Returns the first requests, in the same order each time. `urls` are the operator's, or else `startUrls`. */
  start(urls: Iterable<string>): Iterable<Request>;
  shouldFollow?(url: string): boolean;
  spiderOpened?(): Output;
  spiderIdle?(): Output;
  spiderClosed?(reason: string): Output;
}

/** An outgoing request is a request as a middleware sees and may change it. A copy keeps the original's callback. */
export interface Outgoing {
  url: string;
  method: string;
  /** Header names are in lower case. */
  headers: Record<string, string>;
  /** The body is `null` if it is not UTF-8. */
  body: string | null;
  priority: number;
  readonly depth: number;
  readonly retries: number;
}

export type Action =
  | { reschedule: Partial<Outgoing> }
  | { respond: { status?: number; headers?: Record<string, string>; body?: string } }
  | void;

/** A component throws this to drop an item, a request or a page. */
export class Drop extends Error {}

/** A component is the default export of `main.js`. The `process` methods that it has say which kind it is. */
export class Component {
  name: string;
  /** This declares what `[components.NAME]` may set, with the defaults. `undefined` makes one required. */
  settings?: Record<string, any>;
  stateless?: boolean;

  /** Runs once `settings` has its values. `false` declines to take part. */
  init?(): boolean | void;
  /** Changes the item, or returns another. */
  processItem?(item: any): object | void;
  processRequest?(request: Outgoing): Action;
  processResponse?(request: Outgoing, response: Response): Action;
  processFailure?(request: Outgoing, failure: Failure): Action;
  processInput?(response: Response): void;
  processOutput?(response: Response | null, output: { items: any[]; requests: Outgoing[] }): void;

  engineStarted?(): void;
  engineStopped?(): void;
  spiderOpened?(): Output;
  spiderIdle?(): Output;
  spiderClosed?(reason: string): Output;
  spiderError?(url: string, error: string): void;
  requestScheduled?(url: string): void;
  requestDropped?(url: string, reason: string): void;
  responseReceived?(url: string, status: number): void;
  itemScraped?(item: any): void;
  itemDropped?(item: any, reason: string): void;
  itemError?(item: any, error: string): void;
}

/** Adds to the stat `spider/KEY`, or `component/NAME/KEY`. */
export function count(key: string, amount?: number): void;

/** The store holds JSON values that the host keeps. They survive a crash, and a job keeps them. */
export const store: {
  /** Returns `null` if there is none. */
  get(key: string): any;
  set(key: string, value: unknown): void;
  remove(key: string): void;
  keys(prefix?: string): string[];
};
