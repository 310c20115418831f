// One object: where it was, its timeline, its crops, and why each sighting is taken for it.

import { get, post } from "./api.js";
import { el, fill, notify } from "./dom.js";
import { Evidence } from "./evidence.js";
import { Moment } from "./moment.js";
import { badge, bestCrop, linkTo, viewCrop } from "./parts.js";
import { relations, timeline } from "./timeline.js";
import { counted, duration, idOf, when, who } from "./words.js";

const VISITS = 20; // on a page
const CROPS = 24;

export async function objectPage(id) {
  const address = `/api/objects/${id}`;
  const historyAt = (skip) => get(`${address}/history?limit=${VISITS}&skip=${skip}`);
  const [history, views] = await Promise.all([
    historyAt(0),
    get(`${address}/views?limit=${CROPS}`),
  ]);
  const thing = history.object;
  const moment = new Moment(thing);
  const evidence = new Evidence(thing, views, (stretch, view) => moment.show(stretch, view));
  const [life, verdicts] = [el(".column"), el(".column.evidence")];

  async function showLife({ timeline: entries, earlier_visits: earlier }, skip) {
    const turn = (text, to) =>
      el("button", { onclick: async () => showLife(await historyAt(to), to) }, text);
    const turns = [
      earlier && turn(counted(earlier, "earlier visit"), skip + VISITS),
      skip && turn(counted(skip, "later visit"), skip - VISITS),
    ];
    const visits = entries.filter((entry) => entry.kind === "visit");
    const related = relations(entries, thing);
    fill(verdicts, await evidence.cards(visits.toReversed()));
    fill(
      life,
      section(
        "Timeline",
        timeline(entries, thing, (entry) => evidence.choose(entry)),
        (earlier || skip) && el(".pager", turns),
      ),
      related.length && section("Relations", el("ul.relations", related)),
    );
    evidence.choose(visits.at(-1));
  }
  await showLife(history, 0);

  const crops = section("Best crops", el(".strip.wrap", views.map(viewCrop)));
  return [heading(history), el(".object", el(".column", moment.element, life, crops), verdicts)];
}

const section = (title, ...content) => el("section.panel.padded", el("h2", title), content);

function heading({ object: thing, whereabouts }) {
  const { last_seen: lastSeen, states, zones, last_touch: touch } = whereabouts;
  const how = [when(lastSeen), ...states, ...zones.map((zone) => `in ${zone}`)];
  const fact = (term, ...value) => el("div", el("dt", term), el("dd", value));

  const name = el("input", {
    value: thing.name ?? "",
    placeholder: "Give it a name",
    ariaLabel: "Name",
  });
  name.onchange = async () => {
    const named = await post(`/api/objects/${thing.id}/name`, { name: name.value });
    notify(named.name ? `${idOf(named)} is now ${named.name}` : `${idOf(named)} has no name`);
    dispatchEvent(new HashChangeEvent("hashchange"));
  };

  return el(
    "header.heading",
    bestCrop(thing),
    el("h1", who(thing), thing.name && el("span.faint", ` ${idOf(thing)}`)),
    thing.provisional && badge("unsure"),
    el(
      "dl",
      fact("In view", `${duration(thing.time_in_view)}, ${counted(thing.visits, "visit")}`),
      fact("First seen", when(thing.first_seen)),
      fact("Last seen", how.join(", ")),
      touch && fact("Last touched by", linkTo(touch.subject)),
    ),
    name,
  );
}
