// Shows the page that the address names after its #.

import * as api from "./api.js";
import { catalogPage } from "./catalog.js";
import { count, later, whileShown } from "./dom.js";
import { healthPage } from "./health.js";
import { itemPage } from "./item.js";
import { modelsPage } from "./models.js";
import { drop, photoPage } from "./photo.js";

const PAGES = new Map(Object.entries({ catalog: catalogPage, item: itemPage, photo: photoPage, health: healthPage, models: modelsPage }));
const main = document.querySelector("main");
const statusLine = document.querySelector("#status-line");

function show() {
  const { pathname, searchParams } = new URL(location.hash.slice(1).replace(/^\/*/, "/"), "http://console");
  const name = PAGES.has(pathname.slice(1)) ? pathname.slice(1) : "catalog";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · goeswith`;
  main.replaceChildren(later(() => PAGES.get(name)(searchParams)));
}

async function showStatus() {
  const { items, model } = await api.get("status");
  const parts = [`${count(items.indexed)} items`, items.pending && `${count(items.pending)} pending`, `model ${model.active}`, model.training && "training"];
  statusLine.textContent = parts.filter(Boolean).join(" · ");
}

addEventListener("hashchange", () => {
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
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
