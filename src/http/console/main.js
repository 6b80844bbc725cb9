// Shows the page that the address names after its #.

import * as api from "./api.js";
import { catalogPage } from "./catalog.js";
import { comparePage } from "./compare.js";
import { curationPage } from "./curation.js";
import { count, later, whileShown } from "./dom.js";
import { experimentsPage } from "./experiments.js";
import { healthPage } from "./health.js";
import { itemPage } from "./item.js";
import { modelsPage } from "./models.js";
import { drop, photoPage } from "./photo.js";
import { placementsPage } from "./placements.js";
import { reportsPage } from "./reports.js";

const PAGES = new Map(Object.entries({
  catalog: catalogPage,
  item: itemPage,
  curation: curationPage,
  placements: placementsPage,
  reports: reportsPage,
  experiments: experimentsPage,
  photo: photoPage,
  health: healthPage,
  models: modelsPage,
  compare: comparePage,
}));
const main = document.querySelector("main");
const statusLine = document.querySelector("#status-line");

/** The catalog as it was left, with its loaded pages, so that going back to it finds the same place. */
let catalog;
let shownName;

function show() {
  const { pathname, searchParams } = new URL(location.hash.slice(1).replace(/^\/*/, "/"), "http://console");
  const name = (shownName = PAGES.has(pathname.slice(1)) ? pathname.slice(1) : "catalog");
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · goeswith`;
  const isBack = name === "catalog" && history.state === "left" && catalog?.address === location.href;
  main.replaceChildren(isBack ? catalog.page : later(() => PAGES.get(name)(searchParams)));
  return isBack;
}

async function showStatus() {
  const { items, model } = await api.get("status");
  const parts = [`${count(items.indexed)} items`, items.pending && `${count(items.pending)} pending`, `model ${model.active}`, model.training && "training"];
  statusLine.textContent = parts.filter(Boolean).join(" · ");
}

history.scrollRestoration = "manual";
addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (!link || shownName !== "catalog") return;
  catalog = { address: location.href, page: main.firstChild, link, scrollY };
  history.replaceState("left", "");
});
addEventListener("hashchange", () => {
  const isBack = show();
  (isBack ? catalog.link : main).focus({ preventScroll: true });
  scrollTo(0, isBack ? catalog.scrollY : 0);
});
addEventListener("redraw", () => {
  show();
  main.focus({ preventScroll: true });
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  drop(file);
  if (location.hash === "#/photo") show();
  else location.hash = "#/photo";
});

show();
showStatus().catch(() => {});
whileShown(statusLine, showStatus);
