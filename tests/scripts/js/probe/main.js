// Does what each page's JSON body tells it to, and reports all that it is handed.

import { Request, Spider, parseHtml } from "wasmcrawl";

import { content, extract, idioms } from "./extract.js";

export default class Probe extends Spider {
  name = "probe";
  allowedDomains = ["localhost"];
  arguments = { copies: 1, label: null };
  settings = { DEFAULT_REQUEST_HEADERS: { "X-Probe": "1" }, RETRY_TIMES: 1 };
  calls = 0;

  *start(urls) {
    for (const url of urls) {
      for (let copy = 0; copy < this.arguments.copies; copy++) yield new Request(copy ? `${url}?copy=${copy}` : url);
    }
  }

  shouldFollow(url) {
    return !url.includes("unwanted");
  }

  *parse(response) {
    this.calls++;
    if (response.url.endsWith("/extract")) return yield extract(response);
    if (response.url.endsWith("/content")) return yield content(response);
    if (response.url.endsWith("/idioms")) return yield* idioms(response);
    const { requests = [], item, html } = response.text().startsWith("{") ? response.json() : {};
    for (const { url, method, fields, file, tag, accept, timeout, flags } of requests) {
      yield new Request(url, {
        method: method ?? (file ? "POST" : "GET"),
        fields,
        files: file && { upload: { name: "a.txt", type: "text/plain", content: file } },
        acceptStatuses: accept,
        timeout,
        dontRetry: flags?.includes("dont_retry"),
        callback: tag && this.tagged,
        errback: this.failed,
        state: tag,
      });
    }
    if (html)
      return yield* parseHtml(html)
        .css("li")
        .map((row) => ({ id: row.attr("id"), bold: row.css("b::text").getAll() }));
    const { url, status, depth, redirects } = response;
    const [type, bytes] = [response.header("Content-Type"), response.bytes().length];
    yield item ?? { url, status, depth, redirects, type, bytes, label: this.arguments.label, calls: this.calls };
  }

  *tagged(response, { id }) {
    yield { tag: id };
    yield* this.parse(response);
  }

  failed({ url, cause, status, response }, tag) {
    return { url, cause, status, body: response?.text() ?? null, tag: tag?.id ?? null };
  }
}
