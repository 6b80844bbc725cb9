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

/** Where the screen is narrow, each row is a block and each cell shows its column's name. */
export const table = (name, columns, rows) =>
  h("table", { "aria-label": name },
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, at) => h("td", { "data-column": columns[at] }, cell))))));

export const field = (label, control) => h("label", {}, label, control);

/** `choices` are values, or pairs of a value and its label. */
export const select = (attributes, choices, chosen) =>
  h("select", attributes, choices.map((choice) => {
    const [value, label = value] = [choice].flat();
    return h("option", { value, selected: value === chosen }, label);
  }));

export const replace = (part, content) => part.replaceChildren(...[content].flat(Infinity).filter(Boolean));

/** A part of the page that shows what `load` gives, or why it cannot. It tries again once the daemon can answer. */
export function later(load) {
  const part = h("div", { "aria-busy": "true" }, empty("Loading…"));
  const retry = () => part.isConnected && attempt();
  const failed = (error) => {
    if (error.status === 503) setTimeout(retry, 2000);
    else addEventListener("reconnected", retry, { once: true });
    return problem(error);
  };
  const attempt = () => load().catch(failed).then((content) => {
    replace(part, content);
    part.removeAttribute("aria-busy");
  });
  attempt();
  return part;
}

/** Gives the value that `draw`'s content closes the dialog with, or undefined if it is cancelled. */
export function ask(title, draw) {
  const { promise, resolve } = Promise.withResolvers();
  const answer = (value) => {
    dialog.close();
    resolve(value);
  };
  const dialog = h("dialog", { "aria-label": title, onclose: () => (dialog.remove(), resolve()) },
    h("div", { class: "heading" }, h("h2", {}, title), h("button", { onclick: () => answer() }, "Cancel")),
    draw(answer));
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

export const confirm = (question, consequence, label) =>
  ask(question, (answer) => [h("p", {}, consequence), h("button", { class: "primary", onclick: () => answer(true) }, label)]);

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
    element.ariaDisabled = "false";
  });
  return element;
}

/** `act` gets the fields by name, and gives what to tell the user. A refusal stays beside the fields. */
export function form(attributes, act, ...children) {
  const refusal = h("div", {});
  const onsubmit = async (event) => {
    event.preventDefault();
    refusal.replaceChildren();
    await act(Object.fromEntries(new FormData(event.target))).then((text) => say(text ?? ""), (error) => refusal.append(problem(error)));
  };
  return h("form", { ...attributes, onsubmit }, children, refusal);
}

/** Runs `refresh` every few seconds, for as long as `element` is on the page. */
export function whileShown(element, refresh) {
  const poll = async () => {
    if (!element.isConnected) return;
    const started = performance.now();
    if (!document.hidden) await refresh().catch(() => {});
    // A large catalog is slow to count, and is asked less often.
    setTimeout(poll, Math.min(10000, 2000 + 10 * (performance.now() - started)));
  };
  setTimeout(poll, 2000);
  return element;
}

const nameOf = (control) => control.ariaLabel ?? control.textContent;

/**
 * A part whose `refresh` draws it again if what `load` gives has changed. The focus stays with the control of the same
 * name, so no two controls that do different things may share one.
 */
export async function refreshable(load, draw) {
  const part = h("div", { tabindex: -1 });
  let shown;
  part.refresh = async () => {
    const data = await load();
    const json = JSON.stringify(data);
    if (json === shown) return;
    shown = json;
    const focused = part.contains(document.activeElement) && nameOf(document.activeElement);
    replace(part, draw(data, part.refresh));
    if (!focused) return;
    const same = [...part.querySelectorAll("a, button")].find((control) => nameOf(control) === focused);
    (same ?? part).focus({ preventScroll: true });
  };
  await part.refresh();
  return part;
}

/** The same, and it refreshes itself. */
export async function live(load, draw) {
  const part = await refreshable(load, draw);
  return whileShown(part, part.refresh);
}
