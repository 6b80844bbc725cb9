// Experiments: starting one, reading its result, and keeping an arm.

import * as api from "./api.js";
import { button, confirm, count, empty, field, form, h, live, select, table } from "./dom.js";

const GOALS = [["clicks", "Visitors who click"], ["adds", "Visitors who add to their cart"], ["orders", "Visitors who order"]];

function describe(variant) {
  if (variant === "no_widget") return "no widget";
  const setting = ([name, value]) => `${name} ${typeof value === "object" ? JSON.stringify(value) : value}`;
  return variant.settings ? `“${Object.entries(variant.settings).map(setting).join(", ")}”` : `model ${variant.model}`;
}

function experimentCard({ name, placement, b, started, ended, result }, refresh) {
  const path = api.path("experiments", name);
  const action = (label, consequence, act, attributes) => button(label, async () => {
    if (!await confirm(`${label}?`, consequence, "Yes")) return;
    await act();
    await refresh();
  }, { "aria-label": `${label}: ${name}`, ...attributes });
  const gets = { a: `keeps “${placement}” as it is`, b: b === "no_widget" ? `deletes “${placement}”` : `gives everyone ${describe(b)}` };
  const keep = (arm) => action(`Keep ${arm.toUpperCase()}`, `That ends the experiment, and ${gets[arm]}.`,
    () => api.post(`${path}/keep?arm=${arm}`), result.winner === arm && { class: "primary" });
  const counts = (label, arm) => [label, ...[arm.visitors, arm.clicked, arm.added, arm.ordered].map(count)];
  const state = ended ? `kept ${ended.kept.toUpperCase()}` : "live";
  return h("article", { class: "look" },
    h("div", { class: "bar" }, h("span", { class: `state ${state}` }, state),
      h("span", { class: "meta" }, `${name} · on “${placement}” since ${new Date(started).toLocaleDateString()}`)),
    h("h2", { class: result.lopsided && "problem" }, result.summary),
    table(`The arms of ${name}`, ["Arm", "Visitors", "Clicked", "Added", "Ordered"], [counts("A: as it is", result.a), counts(`B: ${describe(b)}`, result.b)]),
    h("div", { class: "actions" }, !ended && [keep("a"), keep("b")], action("Delete", "Its result is lost.", () => api.remove(path))));
}

export async function experimentsPage() {
  const [{ placements }, { active, models }] = await Promise.all([api.get("placements"), api.get("models")]);
  const variants = [
    ["no_widget", "No widget"],
    ...models.filter(({ number, has_file }) => has_file && number !== active).map(({ number }) => [{ model: number }, `Model ${number}`]),
    ...placements.map(({ name, ...settings }) => [{ settings }, `The settings of “${name}”`]),
  ];
  const list = await live(() => api.get("experiments"), ({ experiments }, refresh) => [
    experiments.map((experiment) => experimentCard(experiment, refresh)),
    !experiments.length && empty("None yet. To try other settings, first save them as a new placement."),
  ]);
  const start = async ({ name, placement, b, goal }) => {
    const [variant] = variants[b];
    await api.put(api.path("experiments", name), { placement, b: variant, goal: goal || null });
    await list.refresh();
    return "It has started. Half of the visitors now get B.";
  };
  const newExperiment = form({ class: "fields" }, start,
    field("Name", h("input", { name: "name", required: true, placeholder: "more-shoes" })),
    field("A is this placement", select({ name: "placement" }, placements.map(({ name }) => name), "matches")),
    field("B gets", select({ name: "b" }, variants.map(([, label], at) => [at, label]))),
    field("Count", select({ name: "goal" }, [["", "What suits B"], ...GOALS])),
    h("button", { class: "primary" }, "Start"));
  return h("div", { class: "split" }, h("aside", { class: "form" }, h("h1", {}, "Experiments"), newExperiment), list);
}
