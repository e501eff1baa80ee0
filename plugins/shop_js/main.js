// Walks a shop's listings and yields each product.

import { Spider } from "wasmcrawl";

export default class Shop extends Spider {
  name = "shop-js";
  allowedDomains = ["localhost"];

  /** @param {import("wasmcrawl").Response} response */
  *parse(response) {
    yield response.follow(response.css("a.product-link"), this.product);
    yield response.follow(response.css("div.pager a"));
  }

  /** @param {import("wasmcrawl").Response} response */
  *product(response) {
    yield {
      url: response.url,
      sku: response.css("article.product::attr(data-sku)").get(),
      name: response.css("h1::text").get(),
      price: response.css("p.price span.amount::text").get(),
      stock: response.css("p.stock b::text").get(),
      image: response.css("img.photo::attr(src)").get(),
      description: response.css("#description p::text").get(),
      tags: response.css("div.tags a.tag::text").getAll(),
      reviewers: response.css("div.review span.author::text").getAll(),
    };
  }
}
