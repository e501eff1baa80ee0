// A pipeline that numbers items through its store, and fails where an item's title tells it to.

import { Component, store } from "wasmcrawl";

export default class Numbering extends Component {
  name = "numbering";

  processItem({ title }) {
    const number = store.get("next") ?? 0;
    store.set("next", number + 1);
    if (["/panic", "/error"].includes(title)) throw new Error("as asked");
    return { title, number };
  }
}
