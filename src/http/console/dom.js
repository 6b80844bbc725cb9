// Builds the page from elements and text nodes only, so that no catalog text can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const count = (number) => number.toLocaleString("en");

export const empty = (text) => h("p", { class: "empty" }, text);

export const problem = (error) => h("p", { class: "problem", role: "alert" }, error.message);

export const stats = (entries) =>
  h("dl", { class: "stats" }, entries.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** It scrolls by itself where the screen is narrow. */
export const table = (name, columns, rows) =>
  h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": name },
    h("table", {},
      h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)))),
      h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));

/** A part of the page that shows what `load` gives, or why it cannot. */
export function later(load) {
  const part = h("div", { "aria-busy": "true" }, empty("Loading…"));
  load()
    .catch(problem)
    .then((content) => {
      part.replaceChildren(...[content].flat(Infinity).filter(Boolean));
      part.removeAttribute("aria-busy");
    });
  return part;
}

let noticeTimer;

export function say(text) {
  const notice = document.querySelector("#notice");
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), 6000);
}

/** `act` gives what to tell the user. The button keeps the focus meanwhile, which a disabled one would lose. */
export function button(label, act, attributes) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", async () => {
    if (element.ariaDisabled === "true") return;
    element.ariaDisabled = "true";
    say((await act(element).catch((error) => error.message)) ?? "");
    element.ariaDisabled = String("spent" in element.dataset);
  });
  return element;
}

/** Runs `refresh` every few seconds, for as long as `element` is on the page. */
export function whileShown(element, refresh) {
  const poll = async () => {
    if (!element.isConnected) return;
    const started = performance.now();
    if (!document.hidden) await refresh().catch(() => {});
    // A large catalog is slow to count, and is asked less often.
    setTimeout(poll, Math.min(30000, 2000 + 10 * (performance.now() - started)));
  };
  setTimeout(poll, 2000);
  return element;
}

/** A part that is drawn again whenever what `load` gives has changed, and only then, to keep the focus. */
export async function live(load, draw) {
  const part = h("div", {});
  let shown;
  const refresh = async () => {
    const data = await load();
    const json = JSON.stringify(data);
    if (json === shown) return;
    shown = json;
    const focused = part.contains(document.activeElement) && document.activeElement.textContent;
    part.replaceChildren(...draw(data).flat(Infinity).filter(Boolean));
    [...part.querySelectorAll("a, button")].find((control) => control.textContent === focused)?.focus();
  };
  await refresh();
  return whileShown(part, refresh);
}
