// Items as pictures.

import * as api from "./api.js";
import { empty, h, later } from "./dom.js";

export const titleOf = ({ id, attributes }) => String(attributes.title ?? attributes.name ?? id);

export const linkTo = (id) => `#/item?${new URLSearchParams({ id })}`;

export const money = (amount, currency) =>
  typeof amount === "number" ? [amount.toFixed(2), currency].filter(Boolean).join("\u00a0") : null;

export const score = (value) => h("span", { class: "score", title: "How well it goes, out of 100" }, (100 * value).toFixed(0));

export function image(blob, description = "") {
  const src = URL.createObjectURL(blob);
  return h("img", { src, alt: description, onload: () => URL.revokeObjectURL(src) });
}

async function loadPhoto(frame) {
  frame.querySelector(".none")?.remove();
  try {
    frame.prepend(image(await api.download(`${api.path("items", frame.dataset.id)}/photo`)));
  } catch (error) {
    frame.prepend(h("span", { class: "none" }, "No photo"));
    if (error.status !== 404) addEventListener("reconnected", () => loadPhoto(frame), { once: true });
  }
}

// An <img> cannot send a token, so photos are fetched as they come into view.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    loadPhoto(target);
  }
}, { rootMargin: "400px" });

export function picture(id, ...badges) {
  const frame = h("div", { class: "picture", "data-id": id }, badges);
  watcher.observe(frame);
  return frame;
}

const REASONS = { pinned: "Pinned", outfit: "In your outfits", orders: "Bought together", model: "Your model’s choice", prior: "By style and colour" };

/** `actions` are buttons to put under it. */
export function card(item, ...actions) {
  const { id, category, attributes, state } = item;
  const flag = state && state !== "indexed" ? state : attributes.in_stock === false && "sold out";
  return h("li", {},
    h("a", { class: "card", href: linkTo(id) },
      picture(id, item.score != null && score(item.score), flag && h("span", { class: "flag" }, flag)),
      h("span", { class: "name" }, titleOf(item)),
      h("span", { class: "meta" }, [category, money(attributes.price, attributes.currency)].filter(Boolean).join(" · ")),
      item.score != null && h("span", { class: `meta reason ${item.reason}` }, REASONS[item.reason])),
    actions.some(Boolean) && h("div", { class: "actions" }, actions));
}

export const row = (cards) => h("ul", { class: "row" }, cards);

export const rowOfIds = (ids) => later(async () => row((await Promise.all(ids.map(api.item))).map((item) => card(item))));

export const untrained = () => empty("No model is trained yet, so these go by style and colour, and by your own pairs.");

/** A row for each category, in the order of their best. */
export function matchRows(matches, toCard = (match) => card(match)) {
  if (!matches.length) return empty("Nothing in stock goes with it yet.");
  return [...Map.groupBy(matches, (match) => match.category)].map(([category, items]) => [h("h3", {}, category), row(items.map(toCard))]);
}
