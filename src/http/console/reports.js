// What the recommendations earn, and what to act on.

import * as api from "./api.js";
import { card, money, row } from "./cards.js";
import { button, count, empty, field, h, later, select, stats, svg, table } from "./dom.js";

const MEASURES = ["shown", "clicked", "added", "bought"];
const SPLITS = { placements: "placement", models: "model", reasons: "reason", positions: "position", categories: "category" };
const PHOTOS_SHOWN = 12;

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);
const sum = (rows, of) => rows.reduce((total, row) => total + (of(row) ?? 0), 0);

function bars(title, days, of) {
  const values = days.map((day) => of(day) ?? 0);
  const highest = Math.max(...values);
  const width = 288 / days.length;
  const bar = (value, at) => {
    const height = (92 * value) / (highest || 1);
    return svg("rect", { x: 6 + (at + 0.1) * width, y: 112 - height, width: 0.8 * width, height }, svg("title", {}, `${days[at].day}: ${count(value)}`));
  };
  return h("figure", {}, h("figcaption", {}, title),
    svg("svg", { viewBox: "0 0 300 132", role: "img", "aria-label": `${title} by day, at most ${count(highest)}` },
      svg("path", { class: "axis", d: "M6 20H294M6 112H294" }), svg("text", { x: 6, y: 15 }, count(highest)), values.map(bar),
      svg("text", { x: 6, y: 127 }, days[0].day), svg("text", { x: 294, y: 127, "text-anchor": "end" }, days.at(-1).day)));
}

function split(name, rows) {
  const cells = (row) => [
    String(row[name]),
    ...MEASURES.map((measure) => count(row[measure])),
    row.shown ? `${(100 * row.clicked / row.shown).toFixed(1)}%` : "–",
    Object.entries(row.revenue).map(([currency, amount]) => money(amount, currency)).join(" · "),
  ];
  return [h("h2", {}, `By ${name}`), table(`By ${name}`, [name, ...MEASURES, "click rate", "revenue"].map(capitalised), rows.map(cells))];
}

/** Each entry has an `item`, and may have `views` in a `placement`. */
function toActOn(title, advice, entries) {
  const withPhoto = async ({ item, views, placement }) =>
    card(await api.item(item), views && h("span", { class: "meta" }, `${count(views)} views in ${placement}`));
  return entries.length > 0 &&
    [h("h2", {}, title), empty(advice), later(async () => row(await Promise.all(entries.slice(0, PHOTOS_SHOWN).map(withPhoto))))];
}

async function neverShown(report, query) {
  let { never_shown: items, next } = report;
  for (let pages = 0; items.length < PHOTOS_SHOWN && next && pages < 100; pages++) {
    const more = await api.get(`reports?${new URLSearchParams({ ...query, after: next })}`);
    items = [...items, ...more.never_shown];
    next = more.next;
  }
  return toActOn("Never shown", "These are in stock, and on no page that was seen. Put them in an outfit, or boost them.", items.map((item) => ({ item })));
}

export async function reportsPage(address) {
  const query = { days: address.get("days") ?? "7", placement: address.get("placement") ?? "" };
  const path = `reports?${new URLSearchParams(query)}`;
  const [report, { placements }] = await Promise.all([api.get(path), api.get("placements")]);
  const onchange = ({ target }) => (location.hash = `#/reports?${new URLSearchParams({ ...query, [target.name]: target.value })}`);
  const names = new Set([...placements.map(({ name }) => name), ...report.placements.map(({ placement }) => placement)]);
  const download = async () => {
    const href = URL.createObjectURL(await api.download(`${path}&format=csv`));
    h("a", { href, download: `goeswith-${report.from}.csv` }).click();
  };
  const heading = h("div", { class: "heading" }, h("h1", {}, "Reports"),
    field("Last ", select({ name: "days", onchange }, ["7", "30", "90", "365"].map((days) => [days, `${days} days`]), query.days)),
    select({ name: "placement", "aria-label": "Placement", onchange }, [["", "All placements"], ...names], query.placement),
    button("Download CSV", download));
  if (!report.placements.length) return [heading, empty("No feedback has come in these days. It starts once a shopper sees a widget.")];
  const currencies = [...new Set(report.placements.flatMap(({ revenue }) => Object.keys(revenue)))];
  const series = [
    ...MEASURES.map((measure) => [capitalised(measure), (row) => row[measure]]),
    ...currencies.map((currency) => [`Revenue in ${currency}`, (row) => row.revenue[currency]]),
  ];
  return [
    heading,
    stats(series.map(([title, of]) => [title, count(Math.round(sum(report.days, of)))])),
    h("div", { class: "charts" }, series.map(([title, of]) => bars(title, report.days, of))),
    toActOn("Pages with nothing to show", "Check these items’ categories, and the placement’s filter.", report.empty_pages),
    toActOn("Pages that get no click", "Many have seen these pages since their last click. Pin something better.", report.ignored_pages),
    later(() => neverShown(report, query)),
    Object.entries(SPLITS).map(([list, name]) => report[list].length > 0 && split(name, report[list])),
  ];
}
