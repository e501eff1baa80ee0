// Counts its pages in the store from all cores.

import { Spider, store } from "wasmcrawl";

export default class Wayward extends Spider {
  name = "wayward";
  stateless = true;
  arguments = { key: undefined };

  *parse(response) {
    const count = (store.get(this.arguments.key) ?? 0) + 1;
    store.set(this.arguments.key, count);
    store.set("scratch", "for a moment");
    store.remove("scratch");
    if (response.url.endsWith("/fail")) throw new Error("asked to fail");
    yield { count, keys: store.keys() };
    yield response.follow(response.css("a"));
  }
}
