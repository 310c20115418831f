// Each visit's verdict, with its crops beside those of what it was compared with.

import { get } from "./api.js";
import { el } from "./dom.js";
import { addressOf, badge, bestCrop, meter, viewCrop } from "./parts.js";
import { counted, duration, seconds, when, who } from "./words.js";

const OWN_CROPS = 3;
const MORE_SIGHTINGS = 20; // of one visit, for each click

export class Evidence {
  #thing;
  #bestViews;
  #onChoose;
  #cards = new Map(); // by visit
  #chosen;

  constructor(thing, bestViews, onChoose) {
    this.#thing = thing;
    this.#bestViews = bestViews;
    this.#onChoose = onChoose;
  }

  /** A card for each visit, whose verdict is that of its first sighting. */
  async cards(visits) {
    const openings = await this.#sightings(visits.map((visit) => visit.sighting_ids[0]));
    this.#cards.clear();
    return visits.map((visit) => {
      const [first, ...rest] = visit.sighting_ids;
      const card = this.#card(
        visit,
        openings.find(({ id }) => id === first),
      );
      this.#cards.set(visit, card);
      return [card, this.#more(rest)];
    });
  }

  /** Show a timeline's entry, and its evidence if it has any. */
  choose(entry) {
    const card = this.#cards.get(entry);
    if (!card) return this.#onChoose(entry);
    card.scrollIntoView({ block: "nearest" });
    card.click();
  }

  #sightings(ids) {
    const query = new URLSearchParams(ids.map((id) => ["id", id]));
    return get(`/api/objects/${this.#thing.id}/sightings?${query}`);
  }

  #more(ids) {
    const onclick = async ({ target }) => {
      const sightings = await this.#sightings(ids.slice(0, MORE_SIGHTINGS));
      const cards = sightings.map((sighting) => this.#card(sighting, sighting));
      target.replaceWith(...cards, this.#more(ids.slice(MORE_SIGHTINGS)));
    };
    const text = `${counted(ids.length, "more sighting")} in this visit`;
    return ids.length ? el("button.more", { onclick }, text) : "";
  }

  #card(stretch, { views, evidence }) {
    const { verdict, reason, score, threshold, candidates } = evidence;
    const choose = (view) => (event) => {
      event.stopPropagation();
      this.#chosen?.classList.remove("chosen");
      (this.#chosen = card).classList.add("chosen");
      this.#onChoose(stretch, view);
    };
    const own = (view) => el("button.bare", { onclick: choose(view) }, viewCrop(view));
    const side = (caption, ...content) => el("figure", content, el("figcaption", caption));
    const match = () => {
      const other = this.#bestViews.find((view) => !views.some(({ id }) => id === view.id));
      const picture = other ? viewCrop(other) : bestCrop(this.#thing);
      return side(`match: ${who(this.#thing)}`, picture, meter(score, threshold));
    };
    const runnerUp = (other) => {
      const picture = el("a", { href: addressOf(other), ariaLabel: who(other) }, bestCrop(other));
      return side(`runner-up: ${who(other)}`, picture, meter(other.score, threshold));
    };
    const away = stretch.absent_seconds ? `, after ${duration(stretch.absent_seconds)} away` : "";

    const card = el(
      `article.verdict.panel.${stretch.kind}`,
      { onclick: choose(views[0]) },
      el(
        "header",
        stretch.kind === "visit" && badge(verdict),
        el("h3", when(stretch.start)),
        el("span.faint", `for ${duration(seconds(stretch))}${away}`),
      ),
      el(
        ".sides",
        side(grounds(evidence), el(".strip", views.slice(0, OWN_CROPS).map(own))),
        reason && score !== null && match(),
        candidates.slice(0, 1).map(runnerUp),
      ),
    );
    return card;
  }
}

function grounds({ reason, score, threshold }) {
  if (reason === "correction") return "by a person's correction";
  if (score === null) return "nothing to compare it with";
  const needed = threshold === null ? "" : `, threshold ${threshold.toFixed(2)}`;
  return `${reason ? `by ${reason}` : "no clear match"}${needed}`;
}
