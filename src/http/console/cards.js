// Items as pictures.

import * as api from "./api.js";
import { empty, h } from "./dom.js";

export const titleOf = ({ id, attributes }) => String(attributes.title ?? attributes.name ?? id);

export const linkTo = (id) => `#/item?${new URLSearchParams({ id })}`;

export const money = (amount, currency) =>
  typeof amount === "number" ? [amount.toFixed(2), currency].filter(Boolean).join(" ") : null;

export const score = (value) => h("span", { class: "score", title: "How well it goes, out of 100" }, (100 * value).toFixed(0));

export function image(blob, description = "") {
  const src = URL.createObjectURL(blob);
  return h("img", { src, alt: description, onload: () => URL.revokeObjectURL(src) });
}

// An <img> cannot send a token, so photos are fetched as they come into view.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    api.photo(target.dataset.id).then(image, () => h("span", { class: "none" }, "No photo"))
      .then((content) => target.prepend(content));
  }
}, { rootMargin: "400px" });

export function picture(id, ...badges) {
  const frame = h("div", { class: "picture", "data-id": id }, badges);
  watcher.observe(frame);
  return frame;
}

const OWN_PAIRS = { outfit: "in your outfits", orders: "bought together" };

export function card(item) {
  const { id, category, attributes, state } = item;
  const flag = state && state !== "indexed" ? state : attributes.in_stock === false && "sold out";
  return h("li", {},
    h("a", { class: "card", href: linkTo(id) },
      picture(id, item.score != null && score(item.score), flag && h("span", { class: "flag" }, flag)),
      h("span", { class: "name" }, titleOf(item)),
      h("span", { class: "meta" }, [category, money(attributes.price, attributes.currency), item.score != null && OWN_PAIRS[item.reason]].filter(Boolean).join(" · "))));
}

/** A row for each category, in the order of their best. */
export function matchRows({ matches, trained }) {
  if (!matches.length) return empty("Nothing in stock goes with it yet.");
  return [
    !trained && empty("No model is trained yet, so these go by style and colour, and by your own pairs."),
    [...Map.groupBy(matches, (match) => match.category)].map(([category, items]) =>
      [h("h3", {}, category), h("ul", { class: "row" }, items.map(card))]),
  ];
}
