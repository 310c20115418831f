// The unsure objects, one at a time, each settled with one key.

import { get, post, refreshOverview } from "./api.js";
import { el, fill, notify } from "./dom.js";
import { Moment } from "./moment.js";
import { empty, linkTo, meter, viewCrop } from "./parts.js";
import { counted, duration, when, who } from "./words.js";

const CROPS = 6; // of each object

export async function queuePage(signal) {
  const page = el(".queue");
  let answers = new Map(); // by key; empty while one is being carried out
  let skipped = 0;

  async function answer(key) {
    const offered = answers;
    if (!offered.has(key)) return;
    answers = new Map();
    try {
      await offered.get(key)();
    } catch (error) {
      answers = offered;
      throw error;
    }
  }

  const button = (key, text) =>
    el("button", { onclick: () => answer(key) }, el("kbd", key.toUpperCase()), text);

  async function showNext(after) {
    const [thing] = await get(`/api/unsure?limit=1&after=${after}`);
    if (!thing) {
      const again = el("button", { onclick: () => showNext((skipped = 0)) }, "Start again");
      fill(
        page,
        skipped
          ? empty(`${counted(skipped, "object")} skipped`, again)
          : empty("Nothing is unsure", "Every object has its verdict."),
      );
      return;
    }
    const { candidates, threshold } = thing.evidence;
    const [ownCrops, ...theirCrops] = await Promise.all([thing, ...candidates].map(crops));
    const { first_seen: start, last_seen: end } = thing;
    const moment = new Moment(thing);
    moment.show({ start, end: end.video === start.video ? end : start });

    const settle = (other) => async () => {
      await post(`/api/objects/${thing.id}/settle`, { same_as: other?.id ?? null });
      notify(`${who(thing)} is ${other ? who(other) : "new"}`);
      refreshOverview();
      await showNext(thing.id);
    };
    const skip = () => (skipped++, showNext(thing.id));
    answers = new Map([
      ["n", settle(null)],
      ["s", skip],
      ...candidates.map((other, n) => [`${n + 1}`, settle(other)]),
    ]);

    fill(
      page,
      el(
        "section.question.panel.padded",
        el("h1", "Is ", linkTo(thing), " new, or seen before?"),
        el("p.faint", `${when(thing.first_seen)}, ${duration(thing.time_in_view)} in view`),
        ownCrops,
        el(".answers", button("n", "It is new"), button("s", "Skip")),
        moment.element,
      ),
      el(
        ".column",
        candidates.map((other, n) =>
          el(
            "section.candidate.panel.padded",
            el(
              ".column",
              el("h3", linkTo(other)),
              meter(other.score, threshold),
              button(`${n + 1}`, "The same"),
            ),
            theirCrops[n],
          ),
        ),
      ),
    );
  }

  const onKey = (event) => {
    // A key held down would settle objects that nobody has looked at.
    if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey))
      answer(event.key.toLowerCase());
  };
  addEventListener("keydown", onKey, { signal });
  await showNext(0);
  return page;
}

async function crops(thing) {
  const views = await get(`/api/objects/${thing.id}/views?limit=${CROPS}`);
  return el(".strip.wrap", views.map(viewCrop));
}
