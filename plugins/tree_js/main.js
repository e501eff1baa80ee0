// Yields each page's title and follows every link.

import { Spider } from "wasmcrawl";

export default class Tree extends Spider {
  name = "tree-js";
  allowedDomains = ["localhost"];

  /** @param {import("wasmcrawl").Response} response */
  *parse(response) {
    yield { url: response.url, title: response.css("title::text").get() };
    yield response.follow(response.css("a"));
  }
}
