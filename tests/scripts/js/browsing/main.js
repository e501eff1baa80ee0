// Takes its start page through every kind of step, and asks for /plain with the browser off.

import { Spider, steps } from "wasmcrawl";

export default class Browsing extends Spider {
  name = "browsing";
  mayLeaveDomains = true;

  *parse(response) {
    const all = [
      steps.waitFor("#name", { state: "visible", timeout: 30 }),
      steps.fill("#name", "Zoë"),
      steps.press("Enter", { selector: "#name" }),
      steps.hover("#menu"),
      steps.click("text=Open"),
      steps.clickUntilGone("#more", { limit: 2 }),
      steps.scrollToEnd({ limit: 1 }),
      steps.wait(0.01),
      steps.run("async () => ({ sum: 1 + 2 })"),
      steps.screenshot({ fullPage: true }),
    ];
    yield response.follow("/app", { callback: this.read, steps: all });
    yield response.follow("/plain", { callback: this.read, render: "off" });
  }

  read(response) {
    const sizes = response.screenshots().map((picture) => picture.length);
    return {
      url: response.url,
      log: response.css("#log li::text").getAll(),
      replies: response.jsonReplies().map((reply) => [reply.url, reply.method, reply.status, reply.json()]),
      results: response.scriptResults(),
      saved: sizes.length ? response.saveScreenshot() : null,
      sizes,
    };
  }
}
