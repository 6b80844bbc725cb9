// Matches for a photo that is not in the catalog.

import * as api from "./api.js";
import { image, matchRows, untrained } from "./cards.js";
import { empty, field, h, later, select } from "./dom.js";

let dropped;

/** Keeps a file for the page to open with. */
export const drop = (file) => (dropped = file);

export async function photoPage() {
  const { categories } = await api.get("categories");
  const frame = h("div", { class: "picture" }, h("span", { class: "none" }, "Drop a photo here"));
  const chooser = h("input", { type: "file", accept: "image/*", onchange: () => chooser.files[0] && show(chooser.files[0]) });
  const category = select({ onchange: () => current && show(current) }, [["", "Tell from the photo"], ...categories]);
  const results = h("div", { class: "matches" }, empty("See what in the catalog goes with any garment. The photo is not kept."));
  let current;

  function show(file) {
    current = file;
    frame.replaceChildren(image(file, "Your photo"));
    const query = new URLSearchParams({ limit: 60, ...(category.value && { of: category.value }) });
    results.replaceChildren(later(async () => {
      const reply = await api.post(`photos/matches?${query}`, file);
      return [h("h2", {}, "Goes with"), empty(`The photo is taken for: ${reply.category}`), !reply.trained && untrained(), matchRows(reply.matches)];
    }));
  }

  if (dropped) show(dropped);
  dropped = null;
  return h("div", { class: "split" },
    h("aside", {}, frame,
      h("div", { class: "fields" }, h("h1", {}, "Try a photo"), field("Photo", chooser), field("What it is", category))),
    results);
}
