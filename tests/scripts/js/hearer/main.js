// An extension that counts every signal, and asks for its `more` URLs when the crawl is idle.

import { Component, Request, count } from "wasmcrawl";

export default class Hearer extends Component {
  name = "hearer";
  settings = { more: [] };

  spiderIdle() {
    count("spider_idle");
    return this.settings.more.map((url) => new Request(url));
  }

  spiderClosed = (reason) => count(`spider_closed/${reason}`);
  requestDropped = (url, reason) => count(`request_dropped/${reason}`);
  engineStarted = () => count("engine_started");
  engineStopped = () => count("engine_stopped");
  spiderOpened = () => count("spider_opened");
  spiderError = () => count("spider_error");
  requestScheduled = () => count("request_scheduled");
  responseReceived = () => count("response_received");
  itemScraped = () => count("item_scraped");
  itemDropped = () => count("item_dropped");
  itemError = () => count("item_error");
}
