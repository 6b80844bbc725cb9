// All pins, blocks and boosts.

import * as api from "./api.js";
import { rowOfIds } from "./cards.js";
import { button, confirm, empty, field, form, h, refreshable, select } from "./dom.js";

const PHOTOS_SHOWN = 12;

const describe = (filter) =>
  Object.entries(filter).map(([name, value]) => `${name} is ${typeof value === "object" ? JSON.stringify(value) : value}`).join(" and ");

export function ruleCard({ id, items, when, pin, block, boost, from, until }, refresh) {
  const remove = async () => {
    if (!await confirm("Remove this rule?", "The pages change within seconds.", "Remove")) return;
    await api.remove(api.path("curation", id));
    await refresh();
    return "The rule is removed.";
  };
  const part = (title, content) => h("div", {}, h("h3", {}, title), content);
  const photos = (title, ids) => ids && part(ids.length > PHOTOS_SHOWN ? `${title} (${ids.length})` : title, rowOfIds(ids.slice(0, PHOTOS_SHOWN)));
  const date = (word, time) => time && `${word} ${new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;
  const state = new Date(until) <= new Date() ? "ended" : new Date(from) > new Date() ? "to come" : "live";
  return h("article", { class: "look" },
    h("div", { class: "bar" }, h("span", { class: `state ${state}` }, state),
      h("span", { class: "meta" }, [id, date("from", from), date("until", until)].filter(Boolean).join(" · ")),
      button("Remove", remove, { "aria-label": `Remove rule ${id}` })),
    h("div", { class: "rule" },
      photos("For", items) ?? part("For", when ? `Items whose ${describe(when)}` : "Every item"),
      photos("Pin", pin),
      photos("Block", block),
      boost && part("Boost", boost.map(({ filter, by }) => h("p", {}, `Items whose ${describe(filter)}, by ${by}`)))));
}

const names = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);

/** From `brand = Own, category = shoes`. */
function parseFilter(text) {
  const entries = names(text).map((pair) => pair.split("=").map((side) => side.trim()));
  if (!entries.length || entries.some((entry) => entry.length !== 2)) throw new Error("Write a filter as in: brand = Own");
  const byName = Map.groupBy(entries, ([name]) => name);
  const typed = ([, value]) => (value === "true" || value === "false" ? value === "true" : value);
  return Object.fromEntries([...byName].map(([name, values]) => [name, values.length > 1 ? values.map(typed) : typed(values[0])]));
}

async function knownItems(text) {
  const items = await Promise.all(names(text).map(api.item));
  const unknown = items.find((item) => item.state === "unknown");
  if (unknown) throw new Error(`The catalog has no item “${unknown.id}”.`);
  return names(text);
}

function newRule(refresh) {
  const add = async ({ scope, action, target, from, until }) => {
    const rule = {};
    if (scope.includes("=")) rule.when = parseFilter(scope);
    else if (scope.trim()) rule.items = await knownItems(scope);
    if (action === "pin" || action === "block") rule[action] = await knownItems(target);
    else rule.boost = [{ filter: parseFilter(target), by: Number(action) }];
    if (from) rule.from = new Date(from).toISOString();
    if (until) rule.until = new Date(until).toISOString();
    await api.put(api.path("curation", api.newId()), rule);
    await refresh();
    return "The rule is added.";
  };
  const actions = [["pin", "Pin"], ["block", "Block"], ["0.1", "Boost"], ["0.3", "Boost strongly"], ["-0.1", "Lower"], ["-0.3", "Lower strongly"]];
  return form({ class: "fields" }, add,
    field("For these items, a filter, or all", h("input", { name: "scope", placeholder: "sku-1, or category = dresses" })),
    field("Do this", select({ name: "action" }, actions)),
    field("To these items, or for a boost a filter", h("input", { name: "target", required: true, placeholder: "sku-9, or brand = Own" })),
    field("From", h("input", { name: "from", type: "datetime-local" })),
    field("Until", h("input", { name: "until", type: "datetime-local" })),
    h("button", { class: "primary" }, "Add the rule"));
}

export async function curationPage(query) {
  const after = query.get("after") ?? "";
  const rules = await refreshable(() => api.get(`curation?${new URLSearchParams({ after })}`), ({ curation, next }, refresh) => [
    h("h2", {}, "Rules"),
    curation.length ? curation.map((rule) => ruleCard(rule, refresh)) : empty("None yet. Pin or block a match on any item’s page, or add a rule here."),
    next && h("a", { href: `#/curation?${new URLSearchParams({ after: next })}` }, "Next rules"),
  ]);
  return h("div", { class: "split" }, h("aside", { class: "form" }, h("h1", {}, "Curation"), newRule(rules.refresh)), rules);
}
