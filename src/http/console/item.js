// One item: what its page shows, its looks, and its facts.

import * as api from "./api.js";
import { card, matchRows, picture, row, titleOf, untrained } from "./cards.js";
import { ruleCard } from "./curation.js";
import { button, field, form, h, later, refreshable, select } from "./dom.js";
import { looksOf } from "./looks.js";

async function loadMatches(id) {
  const [{ placements }, rules, wider] = await Promise.all(
    [api.get("placements"), api.getAll("curation", { item: id }), api.post("matches", { items: [id], limit: 60 })]);
  const ofMatches = placements.filter((placement) => placement.shows === "matches");
  const { name, shows, ...settings } = ofMatches.find((placement) => placement.name === "matches") ?? ofMatches[0] ?? {};
  const { matches: page } = await api.post("matches", { ...settings, items: [id] });
  const more = wider.matches.filter((match) => !page.some((shown) => shown.id === match.id));
  return { id, page, more, rules, trained: wider.trained };
}

function drawMatches({ id, page, more, rules, trained }, refresh) {
  const isOnly = (list, name) => list?.length === 1 && list[0] === name;
  const action = (label, match, act, done) =>
    button(label, async () => (await act(), await refresh(), done), { "aria-label": `${label} ${titleOf(match)} (${match.id})` });
  const add = (kind, match) => () => api.put(api.path("curation", api.newId()), { items: [id], [kind]: [match.id] });
  const steerable = (match) => {
    const pin = rules.find((rule) => isOnly(rule.items, id) && isOnly(rule.pin, match.id) && !rule.block && !rule.boost);
    return card(match,
      pin && action("Unpin", match, () => api.remove(api.path("curation", pin.id)), "Unpinned."),
      match.reason !== "pinned" && action("Pin", match, add("pin", match), "Pinned. It comes first while it is in stock."),
      action("Block", match, add("block", match), "Blocked. The two are no longer shown together."));
  };
  return [
    h("h2", {}, "Goes with"),
    !trained && untrained(),
    page.length ? [h("h3", {}, "On its page"), h("ul", { class: "grid small" }, page.map(steerable))] : matchRows(page),
    more.length > 0 && h("details", { open: sessionStorage.showsMore === "true", ontoggle: ({ target }) => (sessionStorage.showsMore = target.open) },
      h("summary", {}, `${more.length} more to choose from`), matchRows(more, steerable)),
    rules.length > 0 && [h("h2", {}, "Its pins and blocks"), rules.map((rule) => ruleCard(rule, refresh))],
  ];
}

async function similarTo(id) {
  const { matches } = await api.post("similar", { items: [id], limit: 12 });
  return matches.length > 0 && [h("h2", {}, "Similar"), row(matches.map((match) => card({ ...match, score: null })))];
}

async function correction({ id, category, kind, category_source }) {
  const [{ categories }, { kinds }] = await Promise.all([api.get("categories"), api.get("kinds")]);
  const save = async (chosen) => {
    // Only what has changed becomes the shop's word. The rest may still be guessed.
    const patch = { ...(chosen.category !== category && { category: chosen.category }), ...(chosen.kind !== (kind ?? "") && { kind: chosen.kind || null }) };
    const { rejected } = await api.post("events", { type: "item.patch", id, ...patch });
    if (rejected.length) throw new Error(rejected[0].reason);
    dispatchEvent(new Event("redraw"));
    return "Corrected. Its matches follow within seconds.";
  };
  const isGuessed = category_source === "title" || category_source === "photo";
  return h("details", {}, h("summary", {}, isGuessed ? `Guessed from its ${category_source}. Correct it` : "Correct the category"),
    form({ class: "fields" }, save,
      field("Category", h("input", { name: "category", list: "categories", value: category, required: true })),
      h("datalist", { id: "categories" }, categories.map((value) => h("option", { value }))),
      field("Kind", select({ name: "kind" }, [["", "Tell from title and photo"], ...kinds.toSorted()], kind)),
      h("button", {}, "Save")));
}

export async function itemPage(query) {
  const item = await api.get(api.path("items", query.get("id")));
  const facts = Object.entries({ id: item.id, kind: item.kind, state: item.state, reason: item.reason, ...item.attributes })
    .filter(([name, value]) => value != null && name !== "title")
    .map(([name, value]) => [
      h("dt", {}, name.replaceAll("_", " ")),
      h("dd", {}, typeof value === "object" ? JSON.stringify(value) : String(value)),
    ]);
  return h("div", { class: "split" },
    h("aside", {}, picture(item.id),
      h("div", {}, h("p", { class: "eyebrow" }, item.category), h("h1", {}, titleOf(item)), h("dl", { class: "facts" }, facts), await correction(item))),
    later(async () => [await refreshable(() => loadMatches(item.id), drawMatches), later(() => looksOf(item.id)), later(() => similarTo(item.id))]));
}
