// <goes-with placement="matches" item="sku-1">. It builds elements and text nodes only, so the shop's text stays text.
(() => {
  if (customElements.get("goes-with")) return;
  // A module has no current script.
  const script = document.currentScript ?? document.querySelector('script[src*="/shop/widget.js"]');
  const base = new URL("..", script.src);

  const HEADINGS = { matches: "Goes with", looks: "Shop the look", similar: "You may also like" };

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { display: block; min-width: 0; }
    [part="widget"] { padding-block: 1em; }
    :host([hidden]), :host(:state(empty)) { display: none !important; }
    * { box-sizing: border-box; }
    h2 { margin: 0 0 0.75em; font-size: var(--goes-with-heading-size, 1.25em); font-weight: 600; }
    ul { display: grid; grid-auto-flow: column; grid-auto-columns: var(--goes-with-card-width, clamp(8.5em, 38vw, 12em));
      gap: var(--goes-with-gap, 1em); margin: -4px; padding: 4px 4px 12px; list-style: none; overflow-x: auto;
      scroll-snap-type: x proximity; scroll-padding: 4px; scrollbar-width: thin; }
    li { display: flex; flex-direction: column; gap: 0.5em; min-width: 0; scroll-snap-align: start; font-size: 0.9em; }
    a, .card { display: grid; gap: 0.2em; color: inherit; text-decoration: none; overflow-wrap: anywhere; }
    a[href]:hover .title { text-decoration: underline; }
    img { width: 100%; margin-bottom: 0.3em; aspect-ratio: var(--goes-with-ratio, 3 / 4);
      object-fit: var(--goes-with-fit, contain); border-radius: var(--goes-with-radius, 0.25em);
      background: var(--goes-with-photo-background, #f5f4f2); }
    .title { display: -webkit-box; overflow: hidden; -webkit-box-orient: vertical; -webkit-line-clamp: 2; }
    .price { font-weight: 600; }
    form { display: flex; flex-wrap: wrap; gap: 0.4em; margin: auto 0 0; }
    button, select { min-height: 44px; max-width: 100%; padding: 0 0.8em; border: 1px solid var(--goes-with-accent, currentColor);
      border-radius: var(--goes-with-radius, 0.25em); background: none; color: var(--goes-with-accent, inherit);
      font: inherit; cursor: pointer; }
    option { color: CanvasText; }
    form > * { flex: 1 1 auto; }
    :focus-visible { outline: 2px solid var(--goes-with-accent, currentColor); outline-offset: 2px; }
    .look + .look { margin-top: 1.5em; }
    .total { margin: 0.25em 0 0; font-weight: 600; }
  `);

  function h(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value != null) element.setAttribute(name, value);
    }
    element.append(...children.flat().filter(Boolean));
    return element;
  }

  function webLink(link, relativeTo) {
    try {
      const url = new URL(link, relativeTo);
      return link && /^https?:$/.test(url.protocol) ? url.href : null;
    } catch {
      return null;
    }
  }

  // The id is random, and is forgotten with the page, unless the page says that the shopper has consented.
  const STORED = "goes-with-visitor";
  const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).reduce((id, part) => id + part.toString(36), "");
  const visitor = { id: randomId() };
  function recall(consent) {
    try {
      const isGiven = consent === "" || consent === "true";
      if (isGiven && !localStorage.getItem(STORED)) localStorage.setItem(STORED, visitor.id);
      if (!isGiven && consent != null) localStorage.removeItem(STORED);
      if (visitor.isKept && !localStorage.getItem(STORED)) visitor.id = randomId();
      visitor.id = localStorage.getItem(STORED) ?? visitor.id;
      visitor.isKept = localStorage.getItem(STORED) != null;
    } catch {
      // The browser forbids storage.
    }
  }

  /** The top bit of the 32-bit FNV-1a hash, after MurmurHash3's finaliser. */
  function armOf(visitor, experiment) {
    const bytes = new TextEncoder().encode(`${visitor}:${experiment}`);
    let hash = bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5);
    hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
    return hash < 0 ? "b" : "a";
  }

  customElements.define("goes-with", class extends HTMLElement {
    static observedAttributes = ["item", "items", "placement", "market", "consent", "visitor"];

    #root = this.attachShadow({ mode: "open" });
    #states = this.attachInternals().states;
    #request;
    #isNear = false;
    #nearness = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      this.#nearness.disconnect();
      this.#isNear = true;
      this.#load();
    }, { rootMargin: "600px" });

    #feedback;
    #dwell;
    #sight = new IntersectionObserver((entries) => {
      clearTimeout(this.#dwell);
      if (entries.at(-1).intersectionRatio >= 0.5) this.#dwell = setTimeout(() => this.#report("shown"), 500);
    }, { threshold: 0.5 });

    connectedCallback() {
      this.#root.adoptedStyleSheets = [sheet];
      this.#nearness.observe(this);
    }

    disconnectedCallback() {
      this.#nearness.disconnect();
      this.#request?.abort();
      clearTimeout(this.#dwell);
      this.#isNear = false;
      this.#states.delete("empty");
    }

    attributeChangedCallback(name, before, after) {
      if (name === "consent") recall(after);
      if (this.#isNear && before !== after) this.#load();
    }

    async #load() {
      this.#request?.abort();
      const { signal } = (this.#request = new AbortController());
      // Several attributes may change at once.
      await null;
      const url = new URL(`shop/${encodeURIComponent(this.getAttribute("placement") || "matches")}`, base);
      const items = [this.getAttribute("item"), ...(this.getAttribute("items") ?? "").split(",")];
      for (const item of items) if (item?.trim()) url.searchParams.append("item", item.trim());
      const hasItems = url.searchParams.has("item");
      if (this.getAttribute("market")) url.searchParams.set("market", this.getAttribute("market"));
      const get = () => fetch(url, { signal, credentials: "omit" }).then((reply) => (reply.ok ? reply.json() : null));
      const page = hasItems ? await get().catch(() => null) : null;
      if (signal.aborted) return;
      recall(this.getAttribute("consent"));
      const id = this.getAttribute("visitor") || visitor.id;
      // A visitor whose id ends with the page could not stay in one arm.
      const isKnown = id !== visitor.id || visitor.isKept;
      const arm = isKnown && page?.experiment?.[armOf(id, page.experiment.id)];
      this.#feedback = { trace: (arm || page)?.trace, visitor: id };
      this.#show(arm || page);
      if (arm || (page && this.#states.has("empty"))) this.#report("loaded");
      if (isKnown) this.#announce("visitor", { visitor: id });
    }

    #announce(name, detail) {
      this.dispatchEvent(new CustomEvent(`goes-with:${name}`, { detail, bubbles: true, composed: true }));
    }

    /** Whoever clicks has seen it, and the daemon counts a repeat once. */
    #report(type, item) {
      if (type === "shown") this.#sight.disconnect();
      const events = [...(item ? [{ type: "shown" }] : []), { type, item }].map((event) => ({ ...event, ...this.#feedback }));
      const options = { method: "POST", body: JSON.stringify(events), keepalive: true, credentials: "omit" };
      fetch(new URL("shop/feedback", base), options).catch(() => {});
    }

    #show(page) {
      const isEmpty = !(page?.items ?? page?.looks)?.length;
      this.#sight.disconnect();
      clearTimeout(this.#dwell);
      this.#states[isEmpty ? "add" : "delete"]("empty");
      if (isEmpty) return this.#root.replaceChildren();
      const heading = this.getAttribute("heading") ?? HEADINGS[page.shows];
      const name = heading || HEADINGS[page.shows];
      this.#root.replaceChildren(
        h("div", { part: "widget", role: "group", "aria-label": name },
          heading && h("h2", { part: "heading" }, heading),
          page.looks?.map((look) => this.#look(look, name)) ?? this.#row(page.items, name)));
      this.#sight.observe(this.#root.querySelector("ul"));
    }

    #look({ items, price, currency }, name) {
      const total = price != null && `${this.#label("total", "Total")}: ${this.#money(price, currency)}`;
      return h("div", { class: "look", part: "look" },
        this.#row(items, name),
        total && h("p", { class: "total", part: "total" }, total));
    }

    #row(items, name) {
      const row = h("ul", { part: "row", role: "list", "aria-label": name }, items.map((item) => this.#card(item)));
      // It scrolls, so the keyboard needs a way in.
      if (!row.querySelector("a, button")) row.tabIndex = 0;
      return row;
    }

    #card(item) {
      const href = webLink(item.url, document.baseURI);
      const title = item.title ?? item.category;
      const src = webLink(item.image.replace(/^\//, ""), base);
      const ownPhoto = new URL(`shop/photos/${encodeURIComponent(item.id)}`, base).href;
      const error = ({ target }) => target.src !== ownPhoto && (target.src = ownPhoto);
      const click = ({ button }) => href && button < 2 && this.#report("clicked", item.id);
      return h("li", { part: "item" },
        h(href ? "a" : "div", { class: "card", part: "link", href, click, auxclick: click },
          h("img", { part: "image", loading: "lazy", alt: "", error, src }),
          h("span", { class: "title", part: "title" }, title),
          item.price != null && h("span", { class: "price", part: "price" }, this.#money(item.price, item.currency))),
        item.variant && !item.has_options && this.#cartForm(item, title));
    }

    #cartForm(item, title) {
      const size = this.#label("size", "Size");
      const chooser = item.sizes && h("select", { part: "size", required: "", "aria-label": `${size}: ${title}` },
        item.sizes.length > 1 && h("option", { value: "" }, size),
        item.sizes.map((choice) => h("option", { value: choice.variant }, choice.size)));
      const submit = (event) => {
        event.preventDefault();
        this.#report("added", item.id);
        this.#announce("add", { id: item.id, variant: chooser?.value ?? item.variant, visitor: this.#feedback.visitor });
      };
      const add = this.#label("add", "Add to cart");
      return h("form", { part: "cart", submit }, chooser, h("button", { part: "add", "aria-label": `${add}: ${title}` }, add));
    }

    #label(name, usual) {
      return this.getAttribute(`${name}-label`) || usual;
    }

    #money(amount, currency) {
      const locale = this.closest("[lang]")?.lang.replace("_", "-") || undefined;
      try {
        return amount.toLocaleString(locale, currency ? { style: "currency", currency } : { minimumFractionDigits: 2 });
      } catch {
        return [amount.toFixed(2), currency].filter(Boolean).join(" ");
      }
    }
  });
})();
