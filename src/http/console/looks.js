// An item's outfits and the new looks that the model offers for it, with their pieces to swap.

import * as api from "./api.js";
import { card, money, picture, row, score, titleOf } from "./cards.js";
import { ask, button, confirm, empty, field, h, later, refreshable, replace } from "./dom.js";

const SHOWN_AT_FIRST = 3;

/** Asks for an item to take the place of `piece`: one like it, or one that goes with the `others`. */
function chooseSwap(piece, others) {
  const choices = (answer, title, path, request) => [h("h3", {}, title), later(async () => {
    const { matches } = await api.post(path, { ...request, exclude: [piece.id, ...others], limit: 12 });
    const choice = (item) => h("li", {},
      h("button", { class: "card", onclick: () => answer(item) }, picture(item.id), h("span", { class: "name" }, titleOf(item))));
    return matches.length ? row(matches.map(choice)) : empty("None in stock.");
  })];
  return ask(`Swap ${titleOf(piece)}`, (answer) => [
    choices(answer, "Like it", "similar", { items: [piece.id] }),
    piece.category && choices(answer, "Goes with the rest", "matches", { items: others, categories: [piece.category] }),
  ]);
}

/** `changed` gets the pieces after a swap. The page's own item stays. */
function pieces(items, ownId, name, changed) {
  const swap = (piece) => async () => {
    const chosen = await chooseSwap(piece, items.filter((item) => item !== piece).map((item) => item.id));
    return chosen && changed(items.map((item) => (item === piece ? chosen : item)));
  };
  return row(items.map((piece, at) => card({ ...piece, score: null },
    piece.id !== ownId && button("Swap", swap(piece), { "aria-label": `Swap piece ${at + 1} of ${name}` }))));
}

function savedOutfit({ id, items }, ownId, refresh) {
  const path = api.path("outfits", id);
  const change = async (swapped) => {
    const { time, ...outfit } = await api.get(path);
    await api.put(path, { ...outfit, items: swapped.map((item) => item.id) });
    await refresh();
    return "The outfit is changed.";
  };
  const remove = async () => {
    if (!await confirm("Remove this outfit?", "Its items stay in the catalog.", "Remove")) return;
    await api.remove(path);
    await refresh();
    return "The outfit is removed.";
  };
  return h("article", { class: "look" },
    h("div", { class: "bar" }, h("h3", {}, `Outfit ${id}`), button("Remove", remove, { "aria-label": `Remove outfit ${id}` })),
    pieces(items, ownId, `outfit ${id}`, change));
}

function newLook(look, number, ownId, saved) {
  const article = h("article", { class: "look", tabindex: -1 });
  function draw(items, isAsOffered) {
    const save = async () => {
      await api.put(api.path("outfits", api.newId()), { items: items.map((item) => item.id) });
      await saved();
      article.remove();
      return "Saved as an outfit. It counts at once, and the next model will learn from it.";
    };
    replace(article, [
      h("div", { class: "bar" }, h("h3", {}, `Look ${number}`),
        isAsOffered && [score(look.score), h("span", { class: "meta" }, money(look.price, items[0].attributes.currency))],
        button("Save as outfit", save, { "aria-label": `Save as outfit: look ${number}` })),
      pieces(items, ownId, `look ${number}`, async (swapped) => {
        draw(swapped, false);
        article.focus();
      }),
    ]);
  }
  draw(look.items, true);
  return article;
}

export async function looksOf(id) {
  let shown = SHOWN_AT_FIRST;
  let total;
  const outfits = await refreshable(async () => {
    const all = await api.getAll("outfits", { item: id });
    total = all.length;
    const newest = all.sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, shown);
    const withItems = async (outfit) => ({ id: outfit.id, items: await Promise.all(outfit.items.map(api.item)) });
    return { total, newest: await Promise.all(newest.map(withItems)) };
  }, ({ newest }, refresh) => total > 0 && [
    h("h2", {}, `Your outfits (${total})`),
    newest.map((outfit) => savedOutfit(outfit, id, refresh)),
    total > shown && button("Show more outfits", () => ((shown += 10), refresh())),
  ]);
  const saved = async () => {
    await outfits.refresh();
    outfits.focus();
  };
  const offers = (budget) => later(async () => {
    // The shop's own come first in the reply.
    const { looks } = await api.post("looks", { items: [id], limit: Math.min(20, total + 3), max_price: budget });
    const fresh = looks.filter((look) => look.outfit == null).slice(0, 3);
    if (!fresh.length && looks.length === 20) return empty("It has so many outfits that no new look is offered.");
    return fresh.length ? fresh.map((look, at) => newLook(look, at + 1, id, saved)) : empty("No new look can be made from what is in stock.");
  });
  const budget = h("input", { type: "number", min: 0, step: "any", name: "budget", placeholder: "Any" });
  const offered = h("div", {}, offers(null));
  const onsubmit = (event) => {
    event.preventDefault();
    offered.replaceChildren(offers(budget.value === "" ? null : budget.valueAsNumber));
  };
  return [
    outfits,
    h("div", { class: "heading" }, h("h2", {}, "New looks"), h("form", { onsubmit }, field("Total up to ", budget), h("button", {}, "Apply"))),
    offered,
  ];
}
