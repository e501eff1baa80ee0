// The part of each step that runs in the page. The host calls one function of this object at a time.
(({ acted, sleep, frame, shadowOf }) => {
  const squeezed = (text) => text.replace(/\s+/g, " ").trim();
  const unquoted = (text) => text.match(/^(["'])(.*)\1$/s)?.[2];
  const has = (element, words) => squeezed(element.textContent).toLowerCase().includes(squeezed(words).toLowerCase());

  function css(query, root = document) {
    const inShadows = [...root.querySelectorAll("*")].flatMap((host) =>
      shadowOf(host) ? css(query, shadowOf(host)) : [],
    );
    return [...root.querySelectorAll(query), ...inShadows];
  }

  // A space in a selector may also lead from an element into its shadow root.
  function acrossShadows(query, root = document) {
    const found = css(query, root);
    const bare = query.replace(/(["']).*?\1|\[.*?]|\(.*\)/g, (part) => "_".repeat(part.length));
    if (found.length || bare.includes(",")) return found;
    return [...bare.matchAll(/(?<=[^\s>+~])\s+(?=[^\s>+~])/g)].flatMap(({ index }) =>
      css(query.slice(0, index), root)
        .flatMap((outer) => [outer, ...outer.querySelectorAll("*")].map(shadowOf).filter(Boolean))
        .flatMap((shadow) => acrossShadows(query.slice(index).trim(), shadow)),
    );
  }

  function xpath(query) {
    const found = document.evaluate(query, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    const nodes = Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index));
    return nodes.filter((node) => node instanceof Element);
  }

  // Quoted text must be an element's whole text. Of an element and its child, the child counts.
  function byText(text) {
    const whole = unquoted(text);
    const label = (element) =>
      element.matches("input[type=submit], input[type=button]") ? { textContent: element.value } : element;
    const matches = (element) =>
      !element.matches("head, head *, script, style, noscript") &&
      (whole === undefined ? has(label(element), text) : squeezed(label(element).textContent) === whole);
    return css("*").filter((element) => matches(element) && ![...element.children].some(matches));
  }

  function find(selector) {
    const [, engine, query] = selector.trim().match(/^(?:(css|xpath|text)=)?(.*)$/s);
    if (engine === "text") return byText(query);
    if (engine === "xpath" || (!engine && /^\(*\.?\//.test(query))) return xpath(query);
    const [, before, , words] = query.match(/^(.*):has-text\((["'])(.*)\2\)$/s) ?? [];
    return words === undefined
      ? acrossShadows(query)
      : acrossShadows(before || "*").filter((element) => has(element, words));
  }

  function isVisible(element) {
    const { width, height } = element.getBoundingClientRect();
    return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
  }

  const isEnabled = (element) => !element.matches(":disabled") && !element.closest("[aria-disabled=true]");

  // Acts on the first match that a person could use. The answer says what is lacking if there is none.
  function using(selector, act) {
    const all = find(selector);
    const element = all.find((element) => isVisible(element) && isEnabled(element));
    if (element) return act(element);
    return { lacks: all.some(isVisible) ? "it is disabled" : all.length ? "it is not visible" : "nothing matches it" };
  }

  function centre(element) {
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    const { left, top, width, height } = [...element.getClientRects()].find((box) => box.width && box.height);
    return [left + width / 2, top + height / 2];
  }

  function setValue(element, value) {
    Object.getOwnPropertyDescriptor(element.constructor.prototype, "value").set.call(element, value);
    for (const name of ["input", "change"]) element.dispatchEvent(new Event(name, { bubbles: true, composed: true }));
    return "done";
  }

  // The window scrolls, and so may a pane that takes much of it.
  function scrollers() {
    const isPane = (element) =>
      element.scrollHeight > element.clientHeight + 1 &&
      element.clientHeight >= innerHeight / 4 &&
      /auto|scroll/.test(getComputedStyle(element).overflowY);
    return [document.scrollingElement ?? document.documentElement, ...css("body, body *").filter(isPane)];
  }

  return {
    waitFor(selector, state) {
      const all = find(selector);
      const visible = () => all.some(isVisible);
      const lacks = {
        attached: () => !all.length && "nothing matches it",
        visible: () => !visible() && (all.length ? "it is not visible" : "nothing matches it"),
        hidden: () => visible() && "it is still visible",
        detached: () => all.length > 0 && "it is still there",
      }[state]();
      return lacks ? { lacks } : "done";
    },

    hover: (selector) => using(selector, (element) => ({ at: centre(element) })),

    // The mouse cannot reach an element under a banner, so that is clicked directly.
    click: (selector) =>
      using(selector, (element) => {
        const at = centre(element);
        if (element.contains(element.getRootNode().elementFromPoint(...at))) return { at };
        element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true }));
        return "done";
      }),

    focus: (selector) => using(selector, (element) => (element.focus(), "done")),

    fill: (selector, value) =>
      using(selector, (found) => {
        const element = found.control ?? shadowOf(found)?.querySelector("input, textarea, select") ?? found;
        if (element.matches("select")) {
          const option = [...element.options].find((option) => option.value === value || option.label.trim() === value);
          return option ? setValue(element, option.value) : { lacks: "it has no such option" };
        }
        if (element.matches("input[type=checkbox], input[type=radio]")) {
          if (!["true", "false"].includes(value)) throw new Error('a checkbox takes "true" or "false"');
          if (String(element.checked) !== value) element.click();
          return "done";
        }
        if (/^(date|datetime-local|time|month|week|color|range)$/.test(element.type)) return setValue(element, value);
        if (!element.matches(":read-write")) return { lacks: "it takes no text" };
        element.focus();
        if (element.select) element.select();
        else getSelection().selectAllChildren(element);
        return "focused";
      }),

    // Goes down a window at a time, so that all which loads as it comes into view does.
    async scroll(windowsBack) {
      for (const pane of scrollers()) {
        const end = pane.scrollHeight - pane.clientHeight;
        const stride = Math.max(pane.clientHeight, 100);
        // A page that watches for its end must see that go out of view before it sees it again.
        const start = Math.max(0, Math.min(pane.scrollTop, end - windowsBack * stride));
        for (let top = start; top < end + stride; top += stride) {
          pane.scrollTo({ top, behavior: "instant" });
          await frame();
          await sleep(0);
        }
      }
      acted();
    },

    extent: () => scrollers().reduce((sum, pane) => sum + pane.scrollHeight, document.all.length),

    async run(script) {
      // A function that stands alone is a statement, which has no value.
      const value = (0, eval)(/^\s*(async\s+)?function\b.*}\s*$/s.test(script) ? `(${script})` : script);
      return JSON.stringify(await (typeof value === "function" ? value() : value)) ?? "null";
    },
  };
})(window.__wasmcrawl);
