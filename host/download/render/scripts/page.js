// This runs in every document before its own scripts. It tells the host when the page is quiet, and reads it.
(() => {
  // The browser has no network of its own, and would say that it is offline.
  Object.defineProperty(Navigator.prototype, "onLine", { get: () => true });
  if (window !== top) return;

  // A timeout of up to this many milliseconds is waited for, this many times. Timers that go on are, for this long.
  const SHORT_TIMER = 2000;
  const ROUNDS = 2;
  const LOOP = 1000;
  // The page must go this long without a change, unless it never stops changing.
  const CALM = 50;
  const RESTLESS = 1000;
  // Web storage beyond these lengths is a cache, not a session, and stays in its tab.
  const LONGEST_ENTRY = 1 << 18;
  const ALL_ENTRIES = 1 << 20;
  const LEAST_CHARGE = 1 << 10;

  const { Promise, Proxy, setTimeout, clearTimeout, requestAnimationFrame, requestIdleCallback, stop } = window;
  const { apply, construct } = Reflect;
  const now = performance.now.bind(performance);
  const timers = new Map();
  const rounds = new Map();
  const intervals = new Map();
  const shadowRoots = new WeakMap();
  let changed = 0;
  let hasShadows = false;
  let hasUnseenWork = false;
  let isStopped = false;

  const wrap = (owner, name, handler) => {
    if (owner?.[name]) owner[name] = new Proxy(owner[name], handler);
  };
  // Each timer is kept with the time until which it is waited for, which is 0 once it looks like a loop.
  function due(delay, leastRounds) {
    const done = rounds.get(delay) ?? 0;
    const isAwaited = done < leastRounds ? delay <= SHORT_TIMER : (done + 1) * Math.max(delay, 20) <= LOOP;
    return isAwaited ? now() + delay : 0;
  }
  for (const [name, leastRounds] of Object.entries({ setTimeout: ROUNDS, setInterval: 0 })) {
    wrap(window, name, {
      apply(target, _, [callback, given, ...rest]) {
        if (isStopped) return 0;
        const delay = Number(given) || 0;
        const fire = () => {
          rounds.set(delay, (rounds.get(delay) ?? 0) + 1);
          if (name === "setInterval") timers.set(id, due(delay, leastRounds));
          else timers.delete(id);
          if (typeof callback === "function") apply(callback, window, rest);
          else (0, eval)(String(callback));
        };
        const id = target(fire, delay);
        timers.set(id, due(delay, leastRounds));
        if (name === "setInterval") intervals.set(id, delay);
        return id;
      },
    });
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrap(window, name, { apply: (target, _, [id]) => (timers.delete(id), intervals.delete(id), target(id)) });
  }
  wrap(window, "requestAnimationFrame", { apply: (target, _, given) => (isStopped ? 0 : target(...given)) });
  const unseen = {
    apply: (...call) => ((hasUnseenWork = true), apply(...call)),
    construct: (...call) => ((hasUnseenWork = true), construct(...call)),
  };
  wrap(window, "Worker", unseen);
  wrap(IDBFactory.prototype, "open", unseen);
  for (const name of ["instantiate", "instantiateStreaming"]) wrap(WebAssembly, name, unseen);

  const changes = new MutationObserver(() => (changed = now()));
  const watch = (root) => changes.observe(root, { childList: true, characterData: true, subtree: true });
  watch(document);
  wrap(Element.prototype, "attachShadow", {
    apply(target, host, given) {
      const root = apply(target, host, given);
      shadowRoots.set(host, root);
      hasShadows = true;
      watch(root);
      return root;
    },
  });

  const sleep = (time) => new Promise((done) => setTimeout(done, time));
  const frame = () => new Promise((done) => (requestAnimationFrame(done), setTimeout(done, 200)));
  const idle = () => new Promise((done) => requestIdleCallback(done, { timeout: 1000 }));
  const shadowOf = (element) => shadowRoots.get(element) ?? element.shadowRoot;

  // Copies a node as it is shown: with the content of its shadow root, and with its slots filled.
  function flatten(node, parent) {
    const isSlot = node instanceof HTMLSlotElement && node.getRootNode() !== document;
    const isTemplate = node instanceof HTMLTemplateElement;
    const copy = isSlot ? parent : parent.appendChild((parent.ownerDocument ?? parent).importNode(node, isTemplate));
    const assigned = isSlot ? node.assignedNodes() : [];
    for (const child of assigned.length ? assigned : (shadowOf(node) ?? node).childNodes) flatten(child, copy);
    return copy;
  }

  function markup() {
    const { doctype, documentElement: root } = document;
    const isComposed = hasShadows || Array.prototype.some.call(document.all, (element) => element.shadowRoot);
    const shown = root && isComposed ? flatten(root, document.cloneNode(false)) : root;
    return ((doctype ? new XMLSerializer().serializeToString(doctype) : "") + (shown?.outerHTML ?? "")).toWellFormed();
  }

  const area = (letter) => (letter === "l" ? localStorage : sessionStorage);

  function storage() {
    const all = {};
    let room = ALL_ENTRIES;
    // A sandboxed document has no storage.
    for (const letter of origin === "null" ? "" : "ls") {
      for (const [key, value] of Object.entries(area(letter))) {
        const length = key.length + value.length;
        if (
          length > LONGEST_ENTRY ||
          Math.max(length, LEAST_CHARGE) > room ||
          !key.isWellFormed() ||
          !value.isWellFormed()
        )
          continue;
        all[letter + key] = value;
        room -= Math.max(length, LEAST_CHARGE);
      }
    }
    return all;
  }

  const helper = {
    sleep,
    frame,
    shadowOf,

    // Resolves when the page has nothing left to do by itself, with whether something may yet change it, and its size.
    async quiet() {
      const began = now();
      for (;;) {
        await frame();
        await idle();
        const spent = now() - began;
        let until = spent > RESTLESS ? 0 : document.readyState === "complete" ? changed + CALM : now() + CALM;
        if (spent < 2 * SHORT_TIMER)
          for (const due of timers.values()) until = Math.max(until, due && Math.max(due, now() + 1));
        if (until <= now()) return [hasUnseenWork || timers.size > 0, document.all.length];
        await sleep(Math.min(until - now(), 2 * CALM));
      }
    },

    // After a step, the timers that it sets off are waited for afresh, and each interval may notice it once.
    acted() {
      rounds.clear();
      for (const [id, delay] of intervals) {
        rounds.set(delay, LOOP);
        if (delay <= LOOP) timers.set(id, now() + delay);
      }
      changed = now();
    },

    // The markup is left out if it is longer than the limit.
    read(limit) {
      const text = limit ? markup() : "";
      return { url: location.href, markup: text.length > limit ? null : text, storage: storage() };
    },

    store(entries) {
      for (const [key, value] of entries) {
        if (value === null) area(key[0]).removeItem(key.slice(1));
        else area(key[0]).setItem(key.slice(1), value);
      }
    },

    // Keeps a page that has been read from using the processor while its tab waits for the next.
    halt() {
      isStopped = true;
      for (const id of timers.keys()) clearTimeout(id);
      changes.disconnect();
      stop();
      document.replaceChildren();
    },
  };
  Object.defineProperty(window, "__wasmcrawl", { value: Object.freeze(helper) });
})();
