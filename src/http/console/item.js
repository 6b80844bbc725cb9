// One item, with its looks and matches.

import * as api from "./api.js";
import { card, matchRows, money, picture, score, titleOf } from "./cards.js";
import { button, empty, h, later } from "./dom.js";

function look({ outfit, items, price, score: value }) {
  async function save(element) {
    const id = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
    const { rejected } = await api.post("events", { type: "outfit.upsert", id, items: items.map((item) => item.id) });
    if (rejected.length) throw new Error(rejected[0].reason);
    element.textContent = "Saved";
    element.dataset.spent = "";
    return "Saved as an outfit. It counts at once, and the next model will learn from it.";
  }
  return h("article", { class: "look" },
    h("div", { class: "bar" },
      h("h3", {}, outfit == null ? "A new look" : "From your outfits"), score(value),
      h("span", { class: "meta" }, money(price, items[0].attributes.currency)),
      outfit == null && button("Save as outfit", save)),
    h("ul", { class: "row" }, items.map((item) => card({ ...item, score: null }))));
}

async function looks(id, budget) {
  const reply = await api.post("looks", { items: [id], limit: 4, max_price: budget === "" ? null : Number(budget) });
  return reply.looks.length ? reply.looks.map(look) : empty("No whole look can be made from what is in stock.");
}

async function suggestions(id) {
  const matches = await api.post("matches", { items: [id], limit: 60 });
  const budget = h("input", { type: "number", min: 0, step: "any", name: "budget", placeholder: "Any" });
  const shown = h("div", {}, later(() => looks(id, "")));
  const again = (event) => {
    event.preventDefault();
    shown.replaceChildren(later(() => looks(id, budget.value)));
  };
  return [
    h("div", { class: "heading" }, h("h2", {}, "Whole looks"),
      h("form", { onsubmit: again }, h("label", {}, "Total up to ", budget), h("button", {}, "Apply"))),
    shown,
    h("h2", {}, "Goes with"),
    h("div", { class: "matches" }, matchRows(matches)),
  ];
}

export async function itemPage(query) {
  const item = await api.get(api.itemPath(query.get("id")));
  const facts = Object.entries({ id: item.id, kind: item.kind, category_source: item.category_source, state: item.state, reason: item.reason, ...item.attributes })
    .filter(([name, value]) => value != null && name !== "title")
    .map(([name, value]) => [
      h("dt", {}, name.replaceAll("_", " ")),
      h("dd", {}, typeof value === "object" ? JSON.stringify(value) : String(value)),
    ]);
  return h("div", { class: "split" },
    h("aside", {}, picture(item.id),
      h("div", {}, h("p", { class: "eyebrow" }, item.category), h("h1", {}, titleOf(item)), h("dl", { class: "facts" }, facts))),
    later(() => suggestions(item.id)));
}
