// The models: their figures and curves, retraining and rollback.

import * as api from "./api.js";
import { button, confirm, count, empty, h, live, stats, svg, table } from "./dom.js";

const STAGES = { style: "Style space", metric: "Re-ranker", fine_tune: "Fine-tuning" };
const SERIES = { loss: "loss", validation_loss: "held-out loss", validation_auc: "held-out AUC", wasserstein: "Wasserstein estimate" };
const WEIGHTS = { critic: "critic", metric: "re-ranker", popularity: "popularity", untrained: "prior" };

const figure = (value) => value?.toFixed(3) ?? "–";

function chart(title, points) {
  const values = points.map(([, value]) => value);
  const low = Math.min(...values);
  const high = Math.max(...values);
  const [last] = points.at(-1);
  const x = (step) => 46 + (244 * step) / last;
  const y = (value) => 110 - (98 * (value - low)) / (high - low || 1);
  const label = (text, attributes) => svg("text", { "text-anchor": "end", ...attributes }, text);
  return h("figure", {}, h("figcaption", {}, title),
    svg("svg", { viewBox: "0 0 300 136", role: "img", "aria-label": `From ${figure(values[0])} to ${figure(values.at(-1))}` },
      svg("path", { class: "axis", d: "M46 8V116H294" }),
      label(figure(high), { x: 41, y: 16 }), label(figure(low), { x: 41, y: 114 }), label(`step ${last}`, { x: 294, y: 131 }),
      svg("polyline", { points: points.map(([step, value]) => `${x(step)},${y(value)}`).join(" ") }),
      points.map(([step, value]) => svg("circle", { cx: x(step), cy: y(value), r: 2 }))));
}

function details({ number, reason, validation, comparisons, weights, curves }) {
  const charts = Object.entries(STAGES).flatMap(([stage, stageName]) => Object.entries(SERIES).map(([series, name]) => {
    const points = (curves[stage] ?? []).filter((point) => point[series] != null).map((point) => [point.step, point[series]]);
    return points.length > 1 && chart(`${stageName}: ${name}`, points);
  }));
  const notes = [
    validation && `On ${count(validation.queries)} items that it had not seen`,
    ...comparisons.map(({ model, auc_gain }) => `AUC ${auc_gain < 0 ? "" : "+"}${figure(auc_gain)} against model ${model}`),
    ...Object.entries(weights).map(([name, { chosen }]) => `${WEIGHTS[name] ?? name} weight ${chosen}`),
  ];
  return [
    h("h2", {}, `Model ${number}`),
    number === 0 && empty("It needs no training, and goes by colour and look."),
    number > 0 && !validation && !reason && empty("It has seen no outfit, and goes by how alike two items are in style."),
    reason && h("p", { class: "problem" }, `Refused: ${reason}`),
    validation && stats([["AUC", figure(validation.auc)], ["Recall at 10", figure(validation.recall[10])],
      ["Fill the blank", figure(validation.fill_in_the_blank)], ["Coverage", figure(validation.coverage)],
      ["Recall on a page", figure(validation.pages?.recall)]]),
    h("p", { class: "meta" }, notes.filter(Boolean).join(" · ")),
    h("div", { class: "charts" }, charts),
  ];
}

export function activateButton(number, active) {
  const label = number < active ? "Roll back" : "Activate";
  const activate = async () => {
    if (!await confirm(`Switch to model ${number}?`, `It takes the place of model ${active} on every page.`, "Switch")) return;
    await api.post(`models/${number}/activate`);
    return `Model ${number} goes live once its index is ready.`;
  };
  return button(label, activate, { "aria-label": `${label}: model ${number}` });
}

function draw({ list: { active, held, models }, shown, training }) {
  const act = (path, done) => async () => (await api.post(path), done);
  const row = ({ number, state, created, data, validation, has_file }) => [
    h("a", { href: `#/models?number=${number}` }, `Model ${number}`),
    h("span", { class: `state ${state}` }, state),
    new Date(created).toLocaleString(),
    count(data.curated_pairs + data.order_pairs),
    figure(validation?.auc),
    figure(validation?.recall[10]),
    has_file && number !== active && h("div", { class: "bar" },
      h("a", { href: `#/compare?number=${number}`, "aria-label": `Compare model ${number}` }, "Compare"), activateButton(number, active)),
  ];
  return [
    h("div", { class: "heading" }, h("h1", {}, "Models"),
      held && button("Let new models go live", act("models/release", "The next good model will go live.")),
      training ? h("p", { class: "meta" }, "Training or switching…") : button("Retrain now", act("models", "Training has started."), { class: "primary" })),
    table("Models", ["Model", "State", "Made", "Pairs", "AUC", "Recall at 10", "Action"], models.map(row)),
    details(shown),
  ];
}

export function modelsPage(query) {
  return live(async () => {
    const [list, status] = await Promise.all([api.get("models"), api.get("status")]);
    return { list, training: status.model.training, shown: await api.get(`models/${Number(query.get("number") ?? list.active)}`) };
  }, draw);
}
