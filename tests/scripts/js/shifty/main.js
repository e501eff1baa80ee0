// Changes what it declares as it starts, in the way that its arguments say.

import { Spider, store } from "wasmcrawl";

const { random } = Math;

export default class Shifty extends Spider {
  name = "shifty";
  allowedDomains = ["localhost", "127.0.0.1"];
  arguments = { domains: ["localhost"], begin: null, misdeed: null };

  init() {
    const { domains, begin, misdeed } = this.arguments;
    this.allowedDomains = domains;
    this.startUrls = [begin];
    this.rules = [{ deny: "unwanted", callback: this.page }];
    store.set("started", true);
    if (misdeed === "leave") this.mayLeaveDomains = true;
    if (misdeed === "pattern") this.rules = [{ allow: "(?=a)" }];
    if (misdeed === "hook") this.shouldFollow = Boolean;
    if (misdeed === "name") this.sitemap_rules = [];
  }

  *start(urls) {
    if (this.arguments.misdeed === "late") this.allowedDomains.pop();
    yield* super.start(urls);
  }

  page(response) {
    return { title: response.css("title::text").get(), random: [Math.random(), random()] };
  }
}
