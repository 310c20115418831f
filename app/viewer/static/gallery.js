// The objects, as cards, with filters.

import { getPage, overview } from "./api.js";
import { el, fill } from "./dom.js";
import { addressOf, badge, bestCrop, empty } from "./parts.js";
import { counted, duration, idOf, spaced, when, who } from "./words.js";

export async function galleryPage(query) {
  const results = el("div");
  try {
    const { records, next } = await getPage(`/api/objects?${query}`);
    const advice = query.size ? "Loosen a filter." : "Run a video with `resight run`.";
    const grid = records.length ? el(".gallery", records.map(card)) : empty("No objects", advice);
    fill(results, grid, pager(query, next));
  } catch (error) {
    fill(results, empty("No objects", error.message));
  }
  return [filters(query), results];
}

/** Each page has its own address, so that the browser's Back button leads to the one before. */
function pager(query, next) {
  const first = new URLSearchParams(query);
  first.delete("after");
  return el(
    ".pager",
    query.has("after") && el("a.button", { href: `#/objects?${first}` }, "First page"),
    next && el("a.button", { href: next.replace("/api", "#") }, "Next page"),
  );
}

function card(thing) {
  return el(
    "a.card.panel",
    { href: addressOf(thing) },
    bestCrop(thing),
    thing.provisional && badge("unsure"),
    el("h3", who(thing), thing.name && el("span.faint", ` ${idOf(thing)}`)),
    el("p", `${counted(thing.visits, "visit")}, ${duration(thing.time_in_view)} in view`),
    el("p.faint", { title: "Last seen" }, when(thing.last_seen)),
  );
}

function filters(query) {
  const field = (title, control) => {
    control.value = query.get(control.name) ?? "";
    return el("label", title, control);
  };
  const typed = (title, name, placeholder) => field(title, el("input", { name, placeholder }));
  const chosen = (title, name, choices) => {
    const options = [["", "any"], ...choices].map(([value, text]) => el("option", { value }, text));
    return field(title, el("select", { name }, options));
  };
  const words = (...list) => list.map((word) => [word, spaced(word)]);
  const labels = Object.entries(overview.labels).map(([label, count]) => [
    label,
    `${label} (${count})`,
  ]);
  // With "#", an id cannot be taken for the name of a file such as 2.mp4.
  const videos = Object.entries(overview.videos).map(([id, name]) => [`#${id}`, name]);

  const form = el(
    "form.filters",
    typed("Name or id", "object", "any"),
    chosen("Label", "label", labels),
    chosen("Video", "video", videos),
    chosen("Verdict", "verdict", words("new", "seen_before", "unsure")),
    chosen("State", "state", words("still", "moving", "held", "in_zone")),
    chosen("Relation", "relation", words(...overview.relations)),
    overview.zones.length &&
      chosen(
        "Zone",
        "zone",
        overview.zones.map((zone) => [zone, zone]),
      ),
    typed("Since", "since", "1:30, yesterday"),
    typed("Until", "until", "2026-03-01"),
    query.size && el("a.clear", { href: "#/objects" }, "Clear"),
  );
  form.onchange = () => {
    const given = [...new FormData(form)].filter(([, value]) => value.trim());
    location.hash = `#/objects?${new URLSearchParams(given)}`;
  };
  return form;
}
