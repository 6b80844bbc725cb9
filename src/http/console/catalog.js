// Browsing and searching.

import * as api from "./api.js";
import { card } from "./cards.js";
import { button, empty, h, problem, select } from "./dom.js";

export async function catalogPage(query) {
  const { categories } = await api.get("categories");
  const search = h("input", { type: "search", name: "search", maxlength: 256, placeholder: "Search by name, id or colour", "aria-label": "Search" });
  const category = select({ name: "category", "aria-label": "Category" }, [["", "All categories"], ...categories], query.get("category"));
  search.value = query.get("search") ?? "";
  const grid = h("ul", { class: "grid" });
  const foot = h("div", { class: "foot" });
  let latest;

  async function load(after) {
    const wanted = (latest = { search: search.value, category: category.value });
    let page = { items: [], next: after ?? "" };
    while (!page.items.length && page.next != null && wanted === latest) {
      page = await api.get(`items?${new URLSearchParams({ ...wanted, after: page.next })}`);
    }
    if (wanted !== latest) return;
    const cards = page.items.map((item) => card(item));
    if (after) grid.append(...cards);
    else grid.replaceChildren(...cards);
    if (after) cards[0]?.firstChild.focus({ preventScroll: true });
    const nothing = categories.length ? "No item fits that." : "The catalog is empty. Fill it with: goeswith import FILE";
    foot.replaceChildren(page.next != null ? button("Show more", () => load(page.next)) : grid.children.length ? "" : empty(nothing));
  }

  function failed(error) {
    foot.replaceChildren(problem(error));
    addEventListener("reconnected", () => load().catch(failed), { once: true });
  }

  let typing;
  function changed(event) {
    event.preventDefault();
    history.replaceState(null, "", `#/catalog?${new URLSearchParams({ search: search.value, category: category.value })}`);
    clearTimeout(typing);
    typing = setTimeout(() => load().catch(failed), 150);
  }

  await load();
  return [
    h("div", { class: "heading" }, h("h1", {}, "Catalog"),
      h("form", { role: "search", oninput: changed, onsubmit: changed }, search, category)),
    grid,
    foot,
  ];
}
