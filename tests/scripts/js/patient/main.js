// Hears its own signals, and keeps its count of pages in the store.

import { Request, Spider, count, store } from "wasmcrawl";

export default class Patient extends Spider {
  name = "patient";
  arguments = { last: null };

  spiderOpened() {
    count("opened");
  }

  *parse(response) {
    store.set("pages", store.get("pages") + 1);
    yield { title: response.css("title::text").get().trim() };
    yield response.follow(response.css("a"));
  }

  spiderIdle() {
    return this.arguments.last && new Request(this.arguments.last);
  }

  spiderClosed(reason) {
    console.log(`${reason} with ${store.get("pages")} pages`);
  }
}
