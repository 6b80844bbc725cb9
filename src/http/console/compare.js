// What a model would show, beside what the live one shows.

import * as api from "./api.js";
import { card } from "./cards.js";
import { field, h, later } from "./dom.js";
import { activateButton } from "./models.js";
import { preview } from "./placements.js";

const EXAMPLES = 6;

async function examples(named) {
  if (named) return [await api.get(api.path("items", named))];
  const { categories } = await api.get("categories");
  const pages = await Promise.all(categories.slice(0, 2 * EXAMPLES).map((category) => api.get(`items?${new URLSearchParams({ category })}`)));
  return pages.map(({ items }) => items.find((item) => item.state === "indexed")).filter(Boolean).slice(0, EXAMPLES);
}

export async function comparePage(query) {
  const number = Number(query.get("number"));
  const [{ active }, items] = await Promise.all([api.get("models"), examples(query.get("item"))]);
  const item = h("input", { name: "item", value: query.get("item"), placeholder: "Its id, SKU or handle" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = `#/compare?${new URLSearchParams({ number, item: item.value.trim() })}`;
  };
  const side = (title, id, model) => h("div", {}, h("h2", { class: "eyebrow" }, title), later(() => preview({ shows: "matches", limit: 8, model }, id)));
  return [
    h("div", { class: "heading" }, h("h1", {}, `Model ${number} beside the live one`),
      h("form", { onsubmit }, field("For the item ", item), h("button", {}, "Show")), number !== active && activateButton(number, active)),
    items.map((example) => h("section", { class: "look comparison" },
      h("ul", {}, card(example)), side(`Live: model ${active}`, example.id), side(`Model ${number}`, example.id, number))),
  ];
}
