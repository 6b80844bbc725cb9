// A placement's settings, beside what they show and the tag that shows it.

import * as api from "./api.js";
import { card, money, row } from "./cards.js";
import { button, confirm, empty, field, form, h, later, select } from "./dom.js";

const ITEM_IN_TEMPLATE = {
  Shopify: "{{ product.selected_or_first_available_variant.sku | default: product.handle | escape }}",
  WooCommerce: "<?php echo esc_attr( get_the_ID() ); ?>",
  HTML: "sku-1",
};

const linkTo = (name) => `#/placements?${new URLSearchParams({ name })}`;

/** The form's fields over the settings that have no field. */
function toPlacement({ shows, limit, text, market, categories, other }) {
  let settings;
  try {
    settings = JSON.parse(other.trim() || "{}");
  } catch (error) {
    throw new Error(`The other settings are not JSON: ${error.message}`);
  }
  const listed = categories.split(",").map((name) => name.trim()).filter(Boolean);
  return {
    ...settings,
    shows,
    ...(limit && { limit: Number(limit) }),
    ...(text && { text }),
    ...(market && { market }),
    ...(listed.length && { [shows === "looks" ? "slots" : "categories"]: listed }),
  };
}

export async function preview({ shows, ...settings }, item) {
  const { matches, looks, warnings = [] } = await api.post(shows, { ...settings, items: [item] });
  const look = ({ items, price }) => h("article", { class: "look" },
    row(items.map((piece) => card({ ...piece, score: null }))), h("p", { class: "meta" }, money(price, items[0].attributes.currency)));
  return [
    warnings.map(empty),
    (matches ?? looks).length === 0 && empty("Nothing, so the widget takes no room."),
    looks?.map(look) ?? h("ul", { class: "grid small" }, matches.map((match) => card(shows === "similar" ? { ...match, score: null } : match))),
  ];
}

function snippet(name, storefront) {
  const code = h("code", {});
  const platform = select({ "aria-label": "Platform", onchange: () => write() }, Object.keys(ITEM_IN_TEMPLATE));
  const write = () => {
    const script = `<script async src="${(storefront ?? "https://STOREFRONT").replace(/\/$/, "")}/shop/widget.js"></script>`;
    code.textContent = `${script}\n<goes-with placement="${name}" item="${ITEM_IN_TEMPLATE[platform.value]}"></goes-with>`;
  };
  write();
  const copy = async () => (await navigator.clipboard.writeText(code.textContent), "Copied.");
  return [
    h("div", { class: "heading" }, h("h2", {}, "Snippet"), platform, navigator.clipboard && button("Copy", copy)),
    !storefront && empty("No storefront is running here. Set storefront.listen, and storefront.url to its public address."),
    h("pre", {}, code),
  ];
}

export async function placementsPage(query) {
  const [{ placements, storefront }, { items }] = await Promise.all([api.get("placements"), api.get("items")]);
  const chosen = placements.find((placement) => placement.name === (query.get("name") ?? "matches"));
  const { name, shows = "matches", limit = "", text, market, categories, slots, ...other } = chosen ?? {};
  const save = async (fields) => {
    const isTaken = !chosen && placements.some((placement) => placement.name === fields.name);
    if (isTaken) throw new Error("There is a placement of that name.");
    await api.put(api.path("placements", name ?? fields.name), toPlacement(fields));
    if (!chosen) location.hash = linkTo(fields.name);
    return "Saved. The shop’s pages follow within seconds.";
  };
  const remove = async () => {
    if (!await confirm(`Delete “${name}”?`, "Its widget disappears from every page that has it.", "Delete")) return;
    await api.remove(api.path("placements", name));
    location.hash = linkTo("");
    return "The placement is deleted.";
  };

  const item = h("input", { name: "item", value: query.get("item") ?? items.find((item) => item.state === "indexed")?.id, oninput: changed });
  const shown = h("div", {});
  const settings = form({ class: "fields", oninput: changed }, save,
    !chosen && field("Name", h("input", { name: "name", required: true })),
    field("Shows", select({ name: "shows" }, [["matches", "What goes with it"], ["looks", "Whole looks"], ["similar", "Similar items"]], shows)),
    field("How many", h("input", { name: "limit", type: "number", min: 1, max: 50, value: limit })),
    field("Only these categories", h("input", { name: "categories", value: (categories ?? slots)?.join(", "), placeholder: "All that go with it" })),
    field("Words to steer by", h("input", { name: "text", value: text, maxlength: 200, placeholder: "for a winter wedding" })),
    field("Market", h("input", { name: "market", value: market })),
    field("Other settings, as JSON", h("textarea", { name: "other", rows: 3, placeholder: '{"filter": {"price": {"lte": 80}}}' },
      Object.keys(other).length > 0 && JSON.stringify(other))),
    h("div", { class: "bar" }, h("button", { class: "primary" }, "Save"), chosen && button("Delete", remove)));
  const showPreview = () => shown.replaceChildren(later(async () =>
    (item.value ? preview(toPlacement(Object.fromEntries(new FormData(settings))), item.value.trim()) : empty("Name an item."))));
  let typing;
  function changed() {
    clearTimeout(typing);
    typing = setTimeout(showPreview, 250);
  }
  showPreview();

  const tab = (target, label) => h("a", { href: linkTo(target), "aria-current": target === (name ?? "") && "true" }, label);
  return [
    h("div", { class: "heading" }, h("h1", {}, "Placements"),
      h("nav", { "aria-label": "Placements" }, placements.map((placement) => tab(placement.name, placement.name)), tab("", "+ New"))),
    h("div", { class: "split" }, h("aside", { class: "form" }, settings),
      h("div", {}, h("div", { class: "heading" }, h("h2", {}, "Preview"), field("For the item ", item)), shown, chosen && snippet(name, storefront))),
  ];
}
